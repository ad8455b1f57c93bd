"""The lessons' "Your own ..." sections, run as they stand with a reader's settings."""

import ast
import json
import re
import socket
import socketserver
import threading
from pathlib import Path
from types import SimpleNamespace

import jupytext
import keras
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from course_utils.cli.lessons import anatomy
from course_utils.locations import bundled_root

# A figure is drawn, and there is no window to show it in.
pytestmark = pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")

FIX_THE_LOAD = r"Fix the loading cell \(MY_\w+\), and run it"


class Section:
    """A lesson's imports and functions, and the cells under its heading "Your own ..."."""

    def __init__(self, number, **names):
        (path,) = (bundled_root() / "notebooks").glob(f"{number}_*.md")
        self.names, self.cells, heading = names, [], ""
        for cell in jupytext.read(path).cells:
            if cell.cell_type == "markdown":
                heading = [heading, *re.findall(r"(?m)^## (.+)", cell.source)][-1]
            elif heading.startswith("Your own"):
                self.cells.append(cell.source)
            elif not self.cells and "setup" not in anatomy.tags(cell):
                self._define(cell.source)
        loading = next((n for n, cell in enumerate(self.cells) if "mine = " in cell), -1)
        self.up_to_loading = self.cells[: loading + 1]
        self.after_loading = self.cells[loading + 1 :]

    def _define(self, source):
        kinds = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef
        self._execute([line for line in ast.parse(source).body if isinstance(line, kinds)])

    def _execute(self, statements):
        module = ast.fix_missing_locations(ast.Module(statements, type_ignores=[]))
        exec(compile(module, "<cell>", "exec"), self.names)

    def run(self, cells, **settings):
        """Run cells as if the reader had typed these values after each setting's `=`."""
        for source in cells:
            statements = ast.parse(source).body
            for line in statements:
                if isinstance(line, ast.Assign) and ast.unparse(line.targets[0]) in settings:
                    setting = ast.unparse(line.targets[0])
                    self.names[setting] = settings.pop(setting)
                    line.value = ast.Name(setting, ast.Load())
            self._execute(statements)
        assert not settings, "The section has no such settings."

    def load(self, **settings):
        self.run(self.up_to_loading, **settings)

    def finish(self, **settings):
        self.run(self.after_loading, **settings)


@pytest.fixture(autouse=True)
def notebook_folder(tmp_path, monkeypatch):
    """Work in an empty folder, which is not the home folder."""
    for name in ["home", "notebook"]:
        (tmp_path / name).mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path / "notebook")


def write_table(path, scale=1.0):
    size, noise = np.random.default_rng(0).normal(size=(2, 200))
    price, kind = scale * (3 + size + noise / 10), np.where(size > 0, "big", "small")
    table = pd.DataFrame({"id": range(200), "size": size, "kind": kind, "price": price})
    table.to_csv(Path(path).expanduser(), index=False)


def write_pictures(path, colours):
    for colour in colours:
        folder = Path(path, colour).expanduser()
        folder.mkdir(parents=True)
        for number in range(10):
            Image.new("RGB", (20 + number, 20), colour).save(folder / f"{number}.png")


def scores_in(text):
    return {name: float(value) for name, value in re.findall(r"(\w[\w ]*) ≈ (\S+)", text)}


def words_of(caught):
    return "\n".join([str(caught.value), *getattr(caught.value, "__notes__", [])])


SHOP = {"MY_TABLE": "shop.csv", "MY_TARGET": "price", "MY_TASK": "regression", "LEAVE_OUT": ["id"]}
BIRDS = {"MY_FOLDER": "birds", "MY_SIZE": 8}


@pytest.fixture
def tables():
    write_table("shop.csv")
    return Section(13)


@pytest.fixture
def pictures():
    write_pictures("birds", ["red", "blue"])
    return Section(12)


@pytest.fixture
def transfer():
    """Lesson 22, with a picture's mean colour in place of ResNet's features."""
    pytest.importorskip("safetensors")
    write_pictures("birds", ["red", "blue"])
    section = Section(22)
    del section.up_to_loading[0]  # writes the stand-in folder
    section.names["stand_in"] = SimpleNamespace(name="shoes")
    stages = ["stage_3", "stage_4"]
    section.names["make_extractor"] = lambda: lambda x: dict.fromkeys(stages, x.mean(axis=(1, 2)))
    return section


@pytest.fixture(params=["pictures", "transfer"], ids=["12", "22"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def texts():
    """Lesson 24, with counts of a few words in place of MiniLM's embeddings."""
    pytest.importorskip("safetensors")
    section = Section(24)
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "late", "delivery", "parcel", "card", "cafe"]

    def count_words(ids):
        counts = keras.ops.sum(keras.ops.one_hot(ids, len(pieces)), axis=1)
        return keras.ops.normalize(counts[:, 4:])

    section.names["piece_ids"] = {piece: number for number, piece in enumerate(pieces)}
    section.names["embed"] = section.names["for_texts"](count_words)
    return section


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"MY_TABLE": "shpo.csv"}, ["MY_TABLE", "shpo.csv", "notebook's folder, {here}"]),
        ({"MY_TABLE": "."}, ["MY_TABLE", "no file"]),
        ({"MY_TABLE": "broken.xlsx"}, ["MY_TABLE", "broken.xlsx"]),
        ({"MY_TARGET": "cost"}, ["MY_TARGET", "'cost'", "['id', 'size', 'kind', 'price']"]),
        ({"MY_TARGET": ["price"]}, ["MY_TARGET", "'size'"]),
        ({"MY_TABLE": '"shop.csv"'}, ["MY_TABLE", 'no file at "shop.csv"']),
        ({"MY_TABLE": ""}, ["MY_TABLE", "no file"]),
        ({"MY_TASK": "classes"}, ["MY_TASK", "'classes'"]),
        ({"MY_TASK": "classification"}, ["MY_TASK", "task='regression'"]),
        ({"MY_TARGET": "kind"}, ["MY_TASK", "'kind'"]),
        ({"MY_TABLE": "windows.csv"}, ["Line 2 is not UTF-8", "cp1252", "MY_ENCODING"]),
        ({"MY_ENCODING": "western"}, ["MY_ENCODING", "western"]),
        ({"LEAVE_OUT": ["di"]}, ["LEAVE_OUT", "'di'", "['id', 'size', 'kind', 'price']"]),
        ({"LEAVE_OUT": "id"}, ["LEAVE_OUT should be a list"]),
        ({"LEAVE_OUT": ["id", "price"]}, ["LEAVE_OUT", "without MY_TARGET"]),
        ({"LEAVE_OUT": ["id", "size", "kind"]}, ["no column to predict from", "LEAVE_OUT"]),
    ],
)
def test_a_failed_table_names_its_setting_and_stops_the_training(tables, mistake, words):
    Path("broken.xlsx").write_bytes(b"PK\x03\x04 and no more")
    Path("windows.csv").write_text("town,price\nKöln,1\n", encoding="cp1252")
    tables.load(**SHOP)
    with pytest.raises((OSError, ValueError)) as caught:
        tables.load(**SHOP | mistake)
    for word in words:
        assert word.format(here=Path.cwd()) in words_of(caught)
    with pytest.raises(RuntimeError, match=FIX_THE_LOAD):
        tables.finish()


def test_an_identifier_needs_no_setting(tables):
    with pytest.warns(UserWarning, match="Left out: 'id'"):
        tables.load(**SHOP | {"LEAVE_OUT": []})
    assert list(tables.names["mine"].left_out) == ["id"]


def test_a_customers_rows_stay_in_one_part(tables):
    pd.read_csv("shop.csv").assign(id=np.arange(200) // 4).to_csv("shop.csv", index=False)
    with pytest.warns(UserWarning, match="Left out: 'id'|Rows with the same 'id'"):
        tables.load(**SHOP | {"LEAVE_OUT": []})
    mine = tables.names["mine"]
    assert set(mine.train.index // 4).isdisjoint(mine.test.index // 4)


@pytest.mark.parametrize(("task", "classes"), [("regression", None), ("classification", [1, 2, 3])])
def test_the_reader_says_what_whole_numbers_mean(tables, task, classes):
    shop = pd.read_csv("shop.csv")
    shop.assign(price=np.random.default_rng(0).integers(1, 4, 200)).to_csv("shop.csv", index=False)
    tables.load(**SHOP | {"MY_TASK": task})
    assert tables.names["mine"].classes == classes


@pytest.mark.parametrize(
    ("saved_as", "setting"), [("utf-8-sig", None), ("utf-16", None), ("cp1254", "cp1254")]
)
def test_a_table_from_windows_keeps_its_letters(tables, saved_as, setting):
    towns = np.random.default_rng(0).choice(["Muğla", "İzmir"], 200)
    shop = pd.read_csv("shop.csv").assign(kind=towns)
    shop.to_csv("shop.csv", index=False, encoding=saved_as, lineterminator="\r\n")
    tables.load(**SHOP | {"MY_ENCODING": setting})
    assert set(tables.names["mine"].categories["kind"]) == {"Muğla", "İzmir"}


def test_a_small_table_with_gaps_and_a_rare_class_is_scored(tables, capsys):
    shop = pd.read_csv("shop.csv")[:24].assign(kind=["rare"] * 3 + ["usual"] * 19 + [None] * 2)
    shop.loc[::5, "size"] = None
    shop.to_csv("shop.csv", index=False)
    tables.load(**SHOP | {"MY_TARGET": "kind", "MY_TASK": "classification"})
    tables.finish()
    printed = capsys.readouterr().out
    assert "22 of 24 rows have a target" in printed
    assert scores_in(printed)["constant guess"] == 0.5


@pytest.mark.parametrize("scale", [1e-12, 1e-4, 1e9])
def test_a_quantity_is_learned_and_shown_at_any_scale(tables, scale, capsys):
    write_table("~/prices.csv", scale)
    tables.load(**SHOP | {"MY_TABLE": "~/prices.csv"})
    tables.finish()
    scores = scores_in(capsys.readouterr().out)
    assert 0.03 * scale < scores["network"] < 0.2 * scale
    assert 0.5 * scale < scores["constant guess"] < 1.5 * scale


@pytest.mark.filterwarnings("ignore:.kind. is given away")
def test_a_stop_never_leaves_the_last_tables_model_to_be_scored(tables, capsys, monkeypatch):
    def stop(*args, **kwargs):
        raise KeyboardInterrupt

    tables.load(**SHOP)
    tables.finish()
    tables.load(**SHOP | {"MY_TARGET": "kind", "MY_TASK": "classification"})
    capsys.readouterr()
    with monkeypatch.context() as patch:
        patch.setattr(keras.Model, "fit", stop)
        with pytest.raises(KeyboardInterrupt):
            tables.finish()
    assert not scores_in(capsys.readouterr().out)

    tables.run(tables.cells[-1:])
    printed = capsys.readouterr().out
    assert "balanced accuracy for 'kind'" in printed
    assert scores_in(printed)["network"] > 0.85


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"MY_FOLDER": "brids"}, ["MY_FOLDER", "brids", "notebook's folder, {here}"]),
        ({"MY_FOLDER": "birds/red/0.png"}, ["MY_FOLDER", "no folder"]),
        ({"MY_FOLDER": "birds/red"}, ["MY_FOLDER needs two or more class folders"]),
        ({"MY_FOLDER": "~"}, ["MY_FOLDER needs two or more class folders"]),
        ({"MY_SIZE": 0}, ["MY_SIZE"]),
        ({"MY_SIZE": (8, 8)}, ["MY_SIZE"]),
    ],
)
def test_a_failed_folder_names_its_setting_and_stops_each_later_cell(either, mistake, words):
    either.load(**BIRDS)
    with pytest.raises((OSError, ValueError)) as caught:
        either.load(**BIRDS | mistake)
    for word in words:
        assert word.format(here=Path.cwd()) in words_of(caught)
    assert either.after_loading
    for cell in either.after_loading:
        with pytest.raises(RuntimeError, match=FIX_THE_LOAD):
            either.run([cell])


def test_a_network_is_not_scored_without_an_epoch(pictures):
    pictures.load(**BIRDS)
    with pytest.raises(ValueError, match="MY_EPOCHS"):
        pictures.run(pictures.cells[-1:], MY_EPOCHS=0)


def test_the_last_cell_scores_the_folder_that_was_loaded_last(pictures, capsys):
    pictures.load(**BIRDS)
    pictures.finish(MY_EPOCHS=1)
    write_pictures("~/flags", ["red", "lime", "blue"])
    Path("~/flags/red/notes.txt").expanduser().write_bytes(b"not a picture")
    pictures.load(**BIRDS | {"MY_FOLDER": "~/flags"})
    assert "'red/notes.txt': unknown format" in capsys.readouterr().out

    pictures.run(pictures.cells[-1:])
    printed = capsys.readouterr().out
    assert "on 6 held-out pictures; baseline 0.33" in printed
    assert scores_in(printed)["balanced accuracy"] == 1


def test_a_phones_folder_is_read_as_its_owner_sees_it(either, capsys):
    """Each file shows white above black."""
    upright = Image.new("L", (32, 32), "white")
    upright.paste(0, (0, 16, 32, 32))
    turned = Image.Exif()
    turned[0x0112] = 6
    cut_out = Image.new("RGBA", (32, 32), "black")
    cut_out.paste((0, 0, 0, 0), (0, 0, 32, 16))
    folder = Path("~/my photos/phone").expanduser()
    (folder / "May").mkdir(parents=True)
    upright.convert("RGB").rotate(90).save(folder / "IMG_1.JPG", exif=turned)
    upright.save(folder / "May" / "grey.jpeg")
    upright.save(folder / "saved.webp")
    cut_out.save(folder / "cut-out.PNG")
    Image.fromarray(np.asarray(upright, "uint16") * 250 + 300).save(folder / "scan.tif")
    (folder / "IMG_2.HEIC").write_bytes(b"\0\0\0\x18ftypheic" + bytes(100))
    (folder / "cut off.jpg").write_bytes((folder / "IMG_1.JPG").read_bytes()[:-20])
    for hidden in [".DS_Store", "._IMG_1.JPG"]:
        (folder / hidden).write_bytes(b"\0\5\x16\7")
    write_pictures("~/my photos", ["red"])
    write_pictures("~/my photos/.thumbnails", ["red"])

    either.load(MY_FOLDER="~/my photos", MY_SIZE=8)
    images, labels = map(np.array, either.names["mine"][:2])
    assert images.shape == (15, 8, 8, 3)
    assert len(set(labels[:5])) == 1 and labels[0] not in labels[5:]
    assert images[:5, :3].min() > 235 and images[:5, 5:].max() < 20
    printed = capsys.readouterr().out
    assert "IMG_2.HEIC" in printed and "cut off.jpg" in printed
    assert not re.search(r"DS_Store|\._IMG|thumbnails", printed)


def test_lesson_12_counts_heic_files_beyond_those_that_it_lists(pictures, capsys):
    for number in range(12):
        Path(f"birds/red/IMG_{number}.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    pictures.load(**BIRDS)
    assert "12 of them are HEIC" in capsys.readouterr().out


def test_lesson_22_scores_only_the_classes_that_have_enough_pictures(transfer, capsys):
    write_pictures("birds/red/more", ["crimson", "darkred", "firebrick", "tomato"])
    write_pictures("birds", ["lime"])
    for number in range(5):
        Path(f"birds/blue/{number}.png").unlink()
        Path(f"birds/lime/{number}.png").unlink()
    Path("birds/lime/5.png").unlink()
    Path("birds/yellow").mkdir()
    transfer.load(**BIRDS)
    transfer.finish()
    printed = capsys.readouterr().out
    assert "'lime': 4 pictures\n  too few" in printed
    assert "'yellow': 0 pictures\n  too few" in printed
    assert printed.count("balanced accuracy ≈ 1.00, guessing 0.50") == 2


def matches(section, capsys, **settings):
    section.run(section.cells, **settings)
    printed = capsys.readouterr().out
    return printed, re.findall(r"similarity ≈ (\S+)  (.*)", printed)


@pytest.mark.parametrize(
    "source",
    [
        pd.Series(["card", "late delivery", "late parcel"]).sort_values(ascending=False),
        pd.Series(["card", None, "late parcel", "late delivery"], index=[7, 7, 0, "x"]),
        pd.Series(["late parcel", pd.NA, "card", "late delivery"], dtype="string"),
        pd.Series(["late parcel", np.nan, "card", "late delivery"], dtype="category"),
        np.array(["late parcel", "card", "late delivery"]),
        ("", "late\r\nparcel", "  ", "card\n", "\ufeff", 404, "late delivery"),
    ],
)
def test_lesson_24_prints_each_score_beside_its_own_text(texts, source, capsys):
    printed, found = matches(texts, capsys, MY_TEXTS=source)
    assert found == [("1.00", "late delivery"), ("0.50", "late parcel"), ("0.00", "card")]
    assert printed.startswith(f"3 texts; {len(source) - 3} left out")


def test_lesson_24_reads_a_short_file_from_windows(texts, capsys):
    Path("~/notes.txt").expanduser().write_bytes("café\r\n\r\ncard\r\n".encode("utf-8-sig"))
    _, found = matches(texts, capsys, MY_TEXTS=Path("~/notes.txt"), MY_QUERY="cafe")
    assert found == [("1.00", "café"), ("0.00", "card")]


def test_lesson_24_drops_invisible_characters_and_reports_unknown_ones(texts, capsys):
    printed, found = matches(texts, capsys, MY_TEXTS=["\ufefflate deli\xadvery", "包裹 card"])
    assert found[0][0] == "1.00"
    assert "unknown characters: 1, such as '包裹 card'" in printed


@pytest.mark.parametrize(
    "mistake",
    [
        {"MY_TEXTS": "late parcel"},
        {"MY_TEXTS": pd.DataFrame({"text": ["late parcel", "card"]})},
        {"MY_TEXTS": {"first": "late parcel"}},
        {"MY_TEXTS": []},
        {"MY_TEXTS": ["", None]},
        {"MY_QUERY": " "},
        {"MY_QUERY": ["late delivery"]},
    ],
)
def test_lesson_24_names_the_setting_that_it_cannot_use(texts, mistake):
    with pytest.raises((TypeError, ValueError), match=next(iter(mistake))):
        texts.run(texts.cells, **mistake)


def test_lesson_24_does_not_embed_a_string_letter_by_letter(texts):
    texts.run(texts.cells[:1])
    with pytest.raises(TypeError, match=r"\[text\]"):
        texts.names["embed"]("late parcel")


@pytest.fixture
def service():
    """Lesson 26's server with no model, and its client."""
    names = Section(26, train=None).names  # a default argument elsewhere in the lesson
    with socketserver.TCPServer(("127.0.0.1", 0), names["Handler"]) as server:
        server.schema = {"words": {}, "ranges": {}}
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server, names["post"]
        server.shutdown()
        thread.join()


@pytest.mark.parametrize(
    ("size", "words"), [(1_000_000, "one or more rows"), (1_000_001, "1 MB"), (50_000_000, "1 MB")]
)
def test_lesson_26_tells_a_client_that_its_request_is_too_large(service, size, words):
    server, post = service
    status, answer = post(server, json.dumps([]).ljust(size))
    assert status == 400 and words in answer["error"]


def test_lesson_26_does_not_wait_for_the_rest_of_an_abandoned_request(service):
    with socket.create_connection(service[0].server_address, timeout=3) as client:
        client.sendall(b"POST / HTTP/1.0\r\nContent-Length: 50000000\r\n\r\n[")
        client.shutdown(socket.SHUT_WR)
        with client.makefile("rb") as reply:
            assert b"1 MB" in reply.read()
