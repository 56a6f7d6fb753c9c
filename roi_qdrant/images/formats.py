"""Which formats are read, and how each is told from a file's first bytes."""

import re
from typing import NamedTuple

HEAD_BYTES = 64


class Format(NamedTuple):
    name: str
    reader: str  # a Pillow image class, imported on first use
    extensions: str
    signature: bytes  # a pattern for the first HEAD_BYTES


FORMATS = (
    Format("JPEG", "PIL.JpegImagePlugin:JpegImageFile", ".jpg .jpeg .jpe .jfif .mpo", rb"\xff\xd8\xff"),
    Format("PNG", "PIL.PngImagePlugin:PngImageFile", ".png .apng", rb"\x89PNG\r\n\x1a\n"),
    Format("WebP", "PIL.WebPImagePlugin:WebPImageFile", ".webp", rb"RIFF....WEBP"),
    Format("GIF", "PIL.GifImagePlugin:GifImageFile", ".gif", rb"GIF8[79]a"),
    # Canon's RAW files have a TIFF header followed by "CR".
    Format("TIFF", "PIL.TiffImagePlugin:TiffImageFile", ".tif .tiff", rb"(II[*+]\0|MM\0[*+])(?!....CR\x02)"),
    Format("BMP", "PIL.BmpImagePlugin:BmpImageFile", ".bmp", rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0"),
    # AVIF comes first, since it may name itself only after the brand that it shares with HEIC.
    Format("AVIF", "PIL.AvifImagePlugin:AvifImageFile", ".avif .avifs", rb"....ftyp(....)*?avi[fs]"),
    Format("HEIC", "pillow_heif:HeifImageFile", ".heic .heif .hif", rb"....ftyp(he[iv][cxms]|mif1|msf1)"),
    Format(
        "JPEG 2000",
        "PIL.Jpeg2KImagePlugin:Jpeg2KImageFile",
        ".jp2 .j2k",
        rb"\0\0\0\x0cjP  \r\n|\xff\x4f\xff\x51",
    ),
    Format("Netpbm", "PIL.PpmImagePlugin:PpmImageFile", ".pbm .pgm .ppm .pnm", rb"P[1-6]\s+(#|\d+\s+\d+\s)"),
)

IMAGE_EXTENSIONS = frozenset(extension for known in FORMATS for extension in known.extensions.split())
PAGED_EXTENSIONS = (".tif", ".tiff")

# Most of these start like a TIFF, and a TIFF reader would find only their thumbnail.
RAW_EXTENSIONS = frozenset(
    re.findall(
        r"\S+",
        ".3fr .ari .arq .arw .bay .cap .cr2 .cr3 .crw .dcr .dcs .dng .drf .eip .erf .fff .gpr .iiq .k25 .kdc "
        ".mdc .mef .mos .mrw .nef .nrw .orf .ori .pef .ptx .pxn .raf .raw .rw2 .rwl .rwz .sr2 .srf .srw .x3f",
    )
)


def identify(head: bytes) -> Format | None:
    """The format of a file that starts with these bytes."""
    for known in FORMATS:
        if re.match(b"(?s)" + known.signature, head):
            return known
    return None
