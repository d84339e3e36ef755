"""A pydicom plug-in that decodes every kind of JPEG with imagecodecs.

Of pydicom's own choices for lossless and 12-bit JPEG, one is under the GPL, and the other aborts the process on a
damaged header.
"""

from typing import Any

import imagecodecs
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

NAME = "ccd"
_JPEG = [uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1]
SYNTAXES = [*_JPEG, *uid.JPEGLSTransferSyntaxes, uid.JPEG2000Lossless, uid.JPEG2000]
SYNTAXES += [uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K]


def is_available(syntax: str) -> bool:
    return syntax in SYNTAXES


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytes:
    # A stream that claims more pixels than the header does is refused, for lack of room.
    room: Any = bytearray(runner.rows * runner.columns * runner.samples_per_pixel * max(2, runner.bits_allocated // 8))
    if runner.transfer_syntax in _JPEG:
        # The same space in and out leaves the conversion to pydicom, which goes by the header.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        values = imagecodecs.jpeg8_decode(encoded, colorspace=space, outcolorspace=space, out=room)
    elif runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        values = imagecodecs.jpegls_decode(encoded, out=room)
    else:
        values = imagecodecs.jpeg2k_decode(encoded, out=room)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):
            runner.set_option("photometric_interpretation", "RGB")
    runner.set_option("bits_allocated", 8 * values.itemsize)
    if runner.samples_per_pixel > 1:
        runner.set_option("planar_configuration", int(values.shape[-1] != runner.samples_per_pixel))
    return values.tobytes()


for _syntax in SYNTAXES:
    get_decoder(_syntax).add_plugin(NAME, (__name__, "decode_frame"))
