"""WOS-46985, with the seen/unseen split of Liu et al. (2021)."""

import io
from collections.abc import Iterator

import openpyxl

from ...taxonomy import SEPARATOR, Label, Taxonomy
from .archives import find_files
from .base import About, Builder, LabeledText

_COLUMNS = ("domain", "area", "abstract")
_DOMAINS = {
    "CS": "Computer Science",
    "Civil": "Civil Engineering",
    "ECE": "Electrical Engineering",
    "MAE": "Mechanical Engineering",
    "Medical": "Medical Sciences",
    "biochemistry": "Biochemistry",
}
# The areas that the paper holds out, as listed in github.com/amzn/zero-shot-rlhr (Apache-2.0).
_UNSEEN = {
    "CS": "Computer graphics; Computer programming; Image processing; Software engineering",
    "Civil": "Geotextile; Green Building",
    "ECE": "Digital control; Microcontroller; Operational amplifier; State space representation; System identification",
    "MAE": "Machine design; Manufacturing engineering; Thermodynamics",
    "Medical": "Allergies; Birth Control; Cancer; Children's Health; Diabetes; Headache; HIV/AIDS; "
    "Irritable Bowel Syndrome; Overactive Bladder; Parenting; Skin Care",
    "Psychology": "Attention; Leadership; Problem-solving",
}


class WebOfScience(Builder):
    about = About(
        title="WOS-46985",
        summary="Abstracts of scientific papers from Web of Science, each with a domain and an area within it.",
        source="The Web of Science dataset on Mendeley Data, doi:10.17632/9rw3vkcfy4.",
        terms="Creative Commons Attribution 4.0. The list of unseen labels is from Amazon's zero-shot-rlhr "
        "repository, under Apache-2.0.",
        credit='Collected and labelled by Kowsari et al. (2017), "HDLTex: Hierarchical Deep Learning for Text '
        'Classification". The seen/unseen split is from Liu, Zhang, Yin and Zhu (NAACL 2021).',
        recipe="Read from `Meta-data/Data.xlsx`, the only file with the labels' names. A label's id is its domain and "
        "area (`Medical > Depression` is not `Psychology > Depression`), which makes 152 labels; the domains' "
        "abbreviations are spelled out as names. The paper's 28 areas are unseen, and the other 124 labels seen (the "
        "paper counts 122, leaving Psychology's Depression and Schizophrenia out of both its lists). Texts with an "
        "unseen label are halved into validation and test with a seed, since the paper's halves are not published.",
        checked="The builder was not run on the full distribution, and its download was tested only against a local "
        "server. It was tested on small workbooks in the documented format, and its labels against the paper's lists.",
        needs="the archive from Mendeley Data, or its Meta-data/Data.xlsx",
        license="cc-by-4.0",
        url="https://data.mendeley.com/public-files/datasets/9rw3vkcfy4/files/"
        "c9ea673d-5542-44c0-ab7b-f1311f7d61df/file_downloaded",
        published_rows=(36_397, 5_294, 5_294),
    )

    def _rows(self, source: str) -> Iterator[LabeledText]:
        for name, stream in find_files(source, r"Data\.xlsx", alone=True):
            try:
                book = openpyxl.load_workbook(io.BytesIO(stream.read()), read_only=True, data_only=True)
            except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
                raise ValueError(f"{name} is not a workbook ({error}). It should be {self.about.needs}.") from error
            sheet = book.worksheets[0]
            sheet.reset_dimensions()  # some writers record too small a size
            # The distribution pads its cells with spaces.
            rows = (["" if cell is None else str(cell).strip() for cell in row] for row in sheet.values)
            header = [cell.lower() for cell in next(rows, [])]
            if not set(_COLUMNS) <= set(header):
                raise ValueError(f"{name} needs the columns Domain, area and Abstract, but has {header}.")
            for number, row in enumerate(rows, 2):
                domain, area, abstract = (dict(zip(header, row, strict=False)).get(key, "") for key in _COLUMNS)
                if domain and area:
                    yield LabeledText(number, abstract, [domain, domain + SEPARATOR + area])
                elif any(row):
                    raise ValueError(f"{name}, row {number}: the domain or the area is missing.")
            return

    def _taxonomy(self, source: str, used: list[str]) -> Taxonomy:
        labels = []
        for label in used:
            domain, _, area = label.partition(SEPARATOR)
            labels.append(Label(label, area, (domain,)) if area else Label(label, _DOMAINS.get(label, label)))
        return Taxonomy(labels)

    def _default_unseen(self) -> list[str]:
        listed = (domain + SEPARATOR + area for domain, areas in _UNSEEN.items() for area in areas.split("; "))
        return [label for label in listed if label in self.taxonomy]
