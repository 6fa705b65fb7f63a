import openpyxl
import pytest

from probreg import read_data


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_data(path, **options)

    return read


@pytest.fixture
def workbook(tmp_path):
    def workbook(merge=None, **sheets):
        book = openpyxl.Workbook()  # its first sheet stays empty
        for name, rows in sheets.items():
            page = book.create_sheet(name)
            for row in rows:
                page.append(row)
            if merge:
                page.merge_cells(merge)
        book.save(tmp_path / "data.xlsx")
        return tmp_path / "data.xlsx"

    return workbook
