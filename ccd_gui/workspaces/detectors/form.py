"""A detector's settings, as a form made from its recipe."""

from functools import partial
from itertools import groupby

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QWheelEvent
from PySide6.QtWidgets import QCheckBox, QComboBox, QFormLayout, QFrame, QLineEdit, QScrollArea, QWidget

from ccd.models.catalogue import (
    Setting,
    change_recipe,
    describe_settings,
    extractor_choices,
    head_choices,
    head_fits,
    make_recipe,
    presets,
)
from ccd.models.recipe import AnyRecipe, Recipe
from ccd.models.registry import plugin_problems
from ccd_gui.widgets.basic import label, plain_tooltip


class RecipeForm(QScrollArea):
    """`editors` are by the keys of `--set`."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__(widgetResizable=True)
        self.setFrameShape(QFrame.Shape.NoFrame)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.editors: dict[str, QWidget] = {}
        self._changes: dict[str, object] = {}

    def recipe(self) -> AnyRecipe:
        """Raises UserError for a value that cannot be used."""
        return change_recipe(self._start, self._changes)

    def show_preset(self, name: str, paper: bool = False, parts: dict[str, str] | None = None) -> None:
        self._name, self._paper, self._parts = name, paper, parts or {}
        self._build(make_recipe(name, self._parts, paper), offers_parts=True)

    def show_recipe(self, recipe: AnyRecipe) -> None:
        self._build(recipe, offers_parts=False)

    def change(self, key: str, value: object) -> None:
        self._changes[key] = value
        self.changed.emit()

    def _build(self, recipe: AnyRecipe, offers_parts: bool) -> None:
        self._start, self._changes, self.editors = recipe, {}, {}
        page = QWidget()
        form = QFormLayout(page, verticalSpacing=4)
        form.setContentsMargins(0, 0, 8, 0)
        form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        for problem in plugin_problems().values():
            form.addRow(label(f"⚠ {problem}", wrap=True))
        if offers_parts and isinstance(recipe, Recipe):
            self._add_parts(form, recipe)
        for (section, _), settings in groupby(
            describe_settings(recipe), lambda each: (each.section, each.path.rpartition(".")[0])
        ):
            heading = label(section, "heading")
            heading.setContentsMargins(0, 8, 0, 0)
            form.addRow(heading)
            for setting in settings:
                self._add(form, setting.path, setting.key, self._editor(setting), setting.help)
        if old := self.takeWidget():  # one of its own signals may have led here
            old.deleteLater()
        self.setWidget(page)
        self.changed.emit()

    def _add(self, form: QFormLayout, path: str, key: str, editor: QWidget, help_text: str) -> None:
        name = label(key.replace("_", " ").capitalize().replace("Auc", "AUC"))
        editor.setAccessibleName(name.text())
        for widget in (name, editor):
            widget.setToolTip(plain_tooltip(help_text))
        form.addRow(name, editor)
        self.editors[path] = editor

    def _add_parts(self, form: QFormLayout, recipe: Recipe) -> None:
        if paper := presets()[self._name].paper:
            box = self.editors["paper"] = QCheckBox(f"The settings published in {paper}")
            box.setChecked(self._paper)
            box.clicked.connect(lambda on: self.show_preset(self._name, on, self._parts))
            form.addRow(box)
        choices = extractor_choices()
        parts = presets()[self._name].recipe["features"]
        if any(part not in choices.values() for part in parts):
            return  # a fusion with settings of its own is not put together from the choices
        own = [next(n for n in choices if choices[n] == part) for part in parts]
        first, _, second = self._parts.get("features", "+".join(own)).partition("+")

        def swap(features: list[str], head: str) -> None:
            chosen = [name for name in features if name != "nothing"]
            if not head_fits(head, [choices[name] for name in chosen]):
                head = next(name for name in head_choices() if head_fits(name, [choices[each] for each in chosen]))
            self.show_preset(self._name, self._paper, {"features": "+".join(chosen), "head": head})

        head, second = recipe.head.kind, second or "nothing"
        heads = [name for name in head_choices() if head_fits(name, [part.model_dump() for part in recipe.features])]
        for key, options, value, on_choice, help_text in [
            (
                "features",
                list(choices),
                first,
                lambda name: swap([name, second], head),
                "What turns an image into numbers.",
            ),
            (
                "fused_with",
                ["nothing", *choices],
                second,
                lambda name: swap([first, name], head),
                "A second extractor.",
            ),
            ("head", heads, head, lambda name: swap([first, second], name), "What turns those numbers into scores."),
        ]:
            choice = _Choice(options, value)
            choice.textActivated.connect(on_choice)
            self._add(form, key, key, choice, help_text)

    def _editor(self, setting: Setting) -> QWidget:
        change = partial(self.change, setting.path)
        if isinstance(setting.value, bool):
            box = QCheckBox()
            box.setChecked(setting.value)
            box.toggled.connect(change)
            return box
        if setting.choices:
            choice = _Choice([str(each) for each in setting.choices], str(setting.value))
            choice.currentTextChanged.connect(change)
            return choice
        line = QLineEdit("" if setting.value is None else str(setting.value), placeholderText="auto")
        line.textChanged.connect(lambda text: change(text.strip()))
        return line


class _Choice(QComboBox):
    def __init__(self, options: list[str], value: str) -> None:
        super().__init__()
        self.addItems(options)
        self.setCurrentText(value)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling the form must not change what passes under the pointer."""
        event.ignore()
