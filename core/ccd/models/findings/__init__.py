"""The findings detector: a head on the patch tokens of a frozen DINOv2, fused with a whole-image head."""
