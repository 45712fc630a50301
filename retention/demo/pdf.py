"""A one-page sample receipt. It is in English, since a PDF's built-in fonts have no Japanese."""

from datetime import date


def receipt(number: str, day: date, seller: str, buyer: str, item: str, amount: int) -> bytes:
    lines = [
        (24, 30, 245, "RECEIPT"),
        (10, 300, 258, f"No. {number}"),
        (10, 300, 244, str(day)),
        (13, 30, 205, f"To: {buyer}"),
        (28, 30, 155, f"¥{amount:,}"),
        (11, 30, 125, f"For: {item}"),
        (10, 30, 108, "Received with thanks, tax included."),
        (13, 30, 65, seller),
        (8, 30, 25, "A sample. These businesses do not exist."),
    ]
    text = "".join(
        f"BT /F {size} Tf {x} {y} Td <{words.encode('cp1252').hex()}> Tj ET\n"
        for size, x, y, words in lines
    )
    return _page(text + "0.5 w 30 232 m 390 232 l S 30 145 m 390 145 l S\n")


def _page(drawing: str) -> bytes:
    fonts = "/Resources << /Font << /F 5 0 R >> >>"
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 420 297] /Contents 4 0 R {fonts} >>",
        f"<< /Length {len(drawing)} >>\nstream\n{drawing}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    body, offsets = "%PDF-1.4\n", ""
    for number, content in enumerate(objects, 1):
        offsets += f"{len(body):010d} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    table = f"xref\n0 {size}\n0000000000 65535 f \n{offsets}"
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return (body + table + trailer).encode("ascii")
