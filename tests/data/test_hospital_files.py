"""DICOM and tables as hospitals export them."""

import struct
import zipfile

import numpy as np
import pydicom
import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from pydicom import uid

import audit_engine
from audit_engine import InputError, Settings
from audit_engine.base.progress import SILENT
from audit_engine.data import dicom_decoder
from audit_engine.data.decoding import decode, read_header, read_image
from audit_engine.data.folders import load_images
from audit_engine.data.image import Reading
from audit_engine.data.table import read_rows
from audit_engine.models.card_search import propose
from audit_engine.models.network import Frozen, Network
from audit_engine.report.print_warnings import print_warnings
from audit_engine.report.sections import method
from audit_engine.schema.card import Window
from audit_engine.schema.recipes import CT_WINDOWS
from audit_engine.schema.settings import LabelRules
from tests.cli.test_closed import write
from tests.data.test_dicom import RAMP, save_dicom
from tests.scenes import SIDE, Reader, card, save

CT = {"Modality": "CT", "RescaleSlope": 1, "RescaleIntercept": -1024}


def item(**tags):
    made = pydicom.Dataset()
    made.update(tags)
    return [made]


def table(entries, bits, first=0, packed=None):
    (made,) = item()
    made.add_new("LUTDescriptor", "US", [len(entries), first, bits])
    data = np.array(entries, packed).tobytes() if packed else list(map(int, entries))
    made.add_new("LUTData", "OW" if packed else "US", data)
    return [made]


def grey(path, reading=None):
    return decode(path, reading or Reading())[..., 0].astype(float)


@pytest.mark.parametrize("groups", ["Shared", "PerFrame"])
def test_an_enhanced_file_shows_as_a_classic_one(tmp_path, groups):
    rescale = {"RescaleSlope": 2, "RescaleIntercept": -1024}
    window = {"WindowCenter": 900, "WindowWidth": 800}
    parts = item(
        PixelValueTransformationSequence=item(**rescale), FrameVOILUTSequence=item(**window)
    )
    enhanced = save_dicom(tmp_path / "e", RAMP, **{f"{groups}FunctionalGroupsSequence": parts})
    assert np.array_equal(
        grey(enhanced), grey(save_dicom(tmp_path / "c", RAMP, **rescale, **window))
    )


@pytest.mark.parametrize(
    ("top", "bits", "packed"), [(255, 8, None), (255, 8, "u1"), (255, 8, "<u2"), (4095, 16, "<u2")]
)
def test_a_lookup_table_gives_its_ramp(tmp_path, top, bits, packed):
    entries = np.linspace(0, top, 4096).round()
    file = save_dicom(tmp_path / "a", RAMP, VOILUTSequence=table(entries, bits, packed=packed))
    assert grey(file) == pytest.approx(RAMP * 255.0 / 4095, abs=0.6)


def test_the_card_chooses_between_a_window_and_a_table(tmp_path):
    both = {
        "WindowCenter": 2048,
        "WindowWidth": 4096,
        "VOILUTSequence": table(range(4095, -1, -1), 12),
    }
    file, ramp = save_dicom(tmp_path / "a", RAMP, **both), RAMP * 255.0 / 4095
    assert grey(file) == pytest.approx(ramp, abs=0.6)
    assert grey(file, Reading(window="table")) == pytest.approx(255 - ramp, abs=0.6)


@pytest.mark.parametrize("kind", ["MONOCHROME2", "MONOCHROME1"])
def test_padding_is_black_and_does_not_set_the_range(tmp_path, kind):
    values = RAMP // 16 + 3000
    values[1:3, :2] = 0
    file = pydicom.dcmread(save_dicom(tmp_path / "a", values, kind))
    file.add_new("PixelPaddingValue", "US", 0)
    file.save_as(tmp_path / "a")
    wanted = RAMP // 16 if kind == "MONOCHROME2" else 255 - RAMP // 16
    assert np.array_equal(grey(tmp_path / "a"), np.where(values == 0, 0, wanted))


def test_an_identity_rescale_and_a_decimal_comma_change_nothing(tmp_path):
    values = (RAMP // 40 + 20).astype(np.uint8)
    same = save_dicom(tmp_path / "a", values, RescaleSlope="1.0", RescaleIntercept=0)
    assert np.array_equal(grey(same), values)
    file = save_dicom(tmp_path / "b", RAMP, WindowCenter="900.5", WindowWidth="800.5")
    (tmp_path / "c").write_bytes(file.read_bytes().replace(b"00.5", b"00,5"))
    assert np.array_equal(grey(tmp_path / "c"), grey(file))


def test_twelve_bit_colour_jpeg_2000_is_decoded(tmp_path):
    values = np.random.default_rng(0).integers(0, 4096, (64, 64, 3), np.uint16)
    file = save_dicom(tmp_path / "a", values, "RGB", uid.JPEG2000Lossless)
    assert np.array_equal(read_image(file).values, values)


def test_a_file_that_kills_its_decoder_is_left_out_and_named(tmp_path):
    for at in range(4):
        save_dicom(
            tmp_path / ("well", "ill")[at % 2] / f"{at}.dcm", RAMP, compression=uid.RLELossless
        )
    # Lossless JPEG whose frame header gives a precision of 0, on which GDCM aborts.
    frame = b"\xff\xd8\xff\xc3" + struct.pack(">HBHHB", 11, 0, 16, 16, 1) + b"\1\x11\0\xff\xd9"
    file = pydicom.dcmread(tmp_path / "ill/1.dcm")
    file.file_meta.TransferSyntaxUID = uid.JPEGLosslessSV1
    file.PixelData = pydicom.encaps.encapsulate([frame])
    file.save_as(tmp_path / "ill/bad.dcm")
    result = audit_engine.audit(
        model=Reader(), card=card(), data=tmp_path, settings=Settings(steps=())
    )
    assert [(each.image, each.reason) for each in result.skipped] == [
        ("ill/bad.dcm", "the file is damaged or cut short")
    ]
    decoder = dicom_decoder._idle_decoder()
    decoder.kill()
    decoder.wait()
    dicom_decoder._idle.put(decoder)
    assert np.array_equal(read_image(tmp_path / "well/0.dcm").values[..., 0], RAMP)


def hounsfield(at):
    values = np.full((SIDE, SIDE), 30) + np.random.default_rng(at).integers(-3, 4, (SIDE, SIDE))
    values[:4], values[-4:], values[16:32, 16:32] = -1000, 1500, 40 + 16 * (at % 2)
    return values


def name_of(at, suffix):
    return f"{('well', 'ill')[at % 2]}/{at}.{suffix}"


def test_a_ct_set_gets_one_window_which_is_named_and_can_be_chosen(tmp_path):
    for at in range(6):
        order = slice(None, None, 1 if at > 1 else -1)
        windows = {"WindowCenter": [-600, 40][order], "WindowWidth": [1500, 400][order]}
        save_dicom(
            tmp_path / name_of(at, "dcm"),
            (hounsfield(at) + 1024).astype(np.uint16),
            **CT,
            **windows,
        )
    seen = []

    def model(batch):
        seen.extend(batch[:, 0, 24, 24].tolist())
        return Reader()(batch)

    for chosen, used in ((None, "lung"), (CT_WINDOWS["brain"], "brain")):
        result = audit_engine.audit(
            model=model, card=card(window=chosen), data=tmp_path, settings=Settings(steps=())
        )
        window = CT_WINDOWS[used]
        wanted = [(v - window.centre + 0.5) / (window.width - 1) + 0.5 for v in (40, 56)]
        assert sorted(seen[-6:]) == pytest.approx(sorted(wanted * 3), abs=1e-4)
        assert f"the {used} window" in str(list(method.sections(result)))
        assert ("window_assumed" in [f.code for f in result.findings]) == (chosen is None)


def test_x_rays_keep_their_own_windows(tmp_path):
    for at in range(2):
        save_dicom(
            tmp_path / name_of(at, "dcm"), RAMP, WindowCenter=900 + 900 * at, WindowWidth=800
        )
    images = load_images(tmp_path)
    assert [images.read(at).window for at in range(2)] == [(1400, 2199), (500, 1299)]


def test_hounsfield_units_in_a_png_are_noticed_and_their_window_found(tmp_path):
    for at in range(16):
        save(tmp_path / name_of(at, "png"), (hounsfield(at) + 32768).astype(np.uint16))
    result = audit_engine.audit(
        model=Reader(), card=card(), data=tmp_path, settings=Settings(steps=())
    )
    assert "window_needed" in [finding.code for finding in result.findings]

    def in_the_brain_window(batch):
        return 40 * (batch[:, :1, 24, 24] - batch[:, :1, 8, 8] - 0.23)

    network = Network(Frozen(in_the_brain_window), size=(SIDE, SIDE), channels=3)
    found = propose([network], None, load_images(tmp_path), LabelRules(), SILENT).card
    assert found.input.window == Window(centre=40, width=80, offset=32768)
    assert load_images(tmp_path).for_card(found).pixels(0)[24, 24, 0] == round(255 * 56 / 79)


def test_one_id_from_two_issuers_is_two_patients(tmp_path):
    for at, issuer in enumerate(["A", "B", "A", ""]):
        save_dicom(
            tmp_path / "test" / name_of(at, "dcm"),
            RAMP + at,
            PatientID="1",
            IssuerOfPatientID=issuer,
        )
    images = load_images(tmp_path / "test")
    patients = dict(zip((c.name[-5] for c in images.cases), images.patients, strict=True))
    assert patients["0"] == patients["2"] != patients["1"]
    assert len(set(patients.values())) == 2
    for issuer, shared in (("C", "3"), ("B", "13"), ("", "0123")):
        save_dicom(tmp_path / "train/a/9.dcm", RAMP, PatientID="1", IssuerOfPatientID=issuer)
        flags = images.shares_patient_with(load_images(tmp_path / "train").cases)
        assert {c.name[-5] for c, flag in zip(images.cases, flags, strict=True) if flag} == set(
            shared
        )


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Four patients with two studies each, of two images, under names that say nothing."""
    folder = tmp_path_factory.mktemp("archive")
    for at in range(16):
        tags = {"PatientID": f"P{at // 4}00", "AccessionNumber": f"00{5500 + at // 2}"}
        tags |= {"StudyInstanceUID": f"1.2.3.{at // 2}", "StudyID": "1"}
        save_dicom(folder / f"ST{at // 2}00" / f"{at % 2}.dcm", RAMP, **tags)
    return folder


@pytest.mark.parametrize(
    ("heading", "key", "kind"),
    [
        ("Acc", lambda study: 5500 + study, "accession number"),
        ("Untersuchung", lambda study: f"1.2.3.{study}", "DICOM study id"),
        ("exam", lambda study: f"ST{study}00", "folder name"),
    ],
)
def test_labels_may_be_keyed_by_any_id(archive, tmp_path, heading, key, kind):
    rows = [(at, f"P{at // 2}00", key(at), at % 2) for at in range(8)]
    labels = write(tmp_path / "t.csv", [("row", "patient", heading, "label"), *rows])
    images = load_images(archive, labels)
    assert {c.name: c.label for c in images.cases} == {
        f"ST{at // 2}00/{at % 2}.dcm": str(at // 2 % 2) for at in range(16)
    }
    assert (images.keyed_by, len(set(images.patients))) == (kind, 4)


def test_a_table_of_some_files_does_not_label_their_patients_other_images(archive, tmp_path):
    rows = [(f"ST{2 * at}00/0.dcm", f"P{at}00", "ab"[at % 2]) for at in range(4)]
    labels = write(tmp_path / "t.csv", [("file", "patient_id", "label"), *rows])
    assert len(load_images(archive, labels)) == 4


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp1250", ("łagodny", "złośliwy")), ("cp1254", ("sağlıklı", "hastalık"))],  # noqa: RUF001
)
def test_an_older_encoding_is_detected_said_and_can_be_corrected(scene, tmp_path, encoding, names):
    rows = (f"{name};{names[at]}" for name, at in zip(scene.names, scene.labels, strict=True))
    (tmp_path / "t.csv").write_bytes("\r\n".join(["image;label", *rows]).encode(encoding))
    images = load_images(scene.images, tmp_path / "t.csv")
    assert (set(images.class_counts()), images.guessed_encoding) == (set(names), encoding)
    chosen = load_images(scene.images, tmp_path / "t.csv", rules=LabelRules(encoding="latin-1"))
    assert set(chosen.class_counts()) == {n.encode(encoding).decode("latin-1") for n in names}
    with pytest.raises(InputError, match='in the encoding "utf-8"'):
        load_images(scene.images, tmp_path / "t.csv", rules=LabelRules(encoding="UTF8"))


def test_of_very_many_attributes_the_confounded_one_is_examined(scene, tmp_path):
    noise = np.random.default_rng(0).integers(0, 2, (len(scene.names), 130)).tolist()
    rows = [
        (name, scene.classes[at], *cells, "AB"[at])
        for name, at, cells in zip(scene.names, scene.labels, noise, strict=True)
    ]
    header = ("image", "label", *(f"a{at}" for at in range(130)), "ward")
    labels = write(tmp_path / "t.csv", [header, *rows])
    result = scene.audit(Reader(), labels=labels, steps=("data",), cues={})
    found = {finding.code: finding for finding in result.findings}
    assert found["label_confounded"].subject == "ward"
    assert "Of 131 attributes" in found["attributes_left_out"].text


def test_an_opendocument_table_is_read(tmp_path):
    rows = [["image", "label"], ["a.png", "ill"]]
    cell = 'table:table-cell office:value-type="string"'
    cells = ("".join(f"<{cell}><text:p>{c}</text:p></table:table-cell>" for c in r) for r in rows)
    sheet = "".join(f"<table:table-row>{each}</table:table-row>" for each in cells)
    with zipfile.ZipFile(tmp_path / "labels.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        archive.writestr("content.xml", f'<table:table table:name="a">{sheet}</table:table>')
    assert read_rows(tmp_path / "labels.ods", "table") == rows


def test_a_table_of_too_many_rows_is_refused(scene, tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n" * 2_000_002)
    with pytest.raises(InputError, match="more than 2,000,000 rows"):
        load_images(scene.images, tmp_path / "t.csv")


@pytest.mark.parametrize("form", ["tiff", "png", "jpeg"])
def test_a_turned_image_has_the_shape_that_its_header_says(tmp_path, form):
    upright = np.kron([[0, 80, 160], [240, 160, 0]], np.ones((16, 16))).astype(np.uint8)
    xmp, exif, file = b'<x tiff:Orientation="6"/>', Image.Exif(), tmp_path / f"a.{form}"
    exif[0x0112] = 6
    text = PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp)
    options = {"tiff": {"exif": exif}, "png": {"pnginfo": text}, "jpeg": {"xmp": xmp}}[form]
    Image.fromarray(np.rot90(upright)).save(file, **options)
    assert read_header(file).shape == upright.shape
    assert grey(file) == pytest.approx(upright, abs=3)


def test_letters_that_the_pdf_cannot_set_are_warned_of(scene):
    result = scene.audit(Reader(), steps=(), cues={"סרגל": scene.masks, "尺 é": scene.masks})
    assert ["Hebrew text" in each for each in print_warnings(result, scene.root)] == [True]
    assert print_warnings(result.changed(cues=result.cues[1:]), scene.root) == []


def test_an_eight_bit_file_keeps_its_greys_in_a_set_with_a_window(tmp_path):
    for at in range(2):
        save_dicom(tmp_path / name_of(at, "dcm"), RAMP, WindowCenter=2048, WindowWidth=4096, **CT)
    save_dicom(tmp_path / "well/9.dcm", values := (RAMP // 40).astype(np.uint8), Modality="CT")
    images = load_images(tmp_path)
    for each in (images, images.for_card(card(window=CT_WINDOWS["lung"]))):
        assert np.array_equal(each.pixels(2)[..., 0], values)


@pytest.mark.parametrize(
    ("heading", "key"), [("AccessionNumber", "{}.0"), ("uid", "1.2.{}.dcm"), ("PatientID", "{}")]
)
def test_a_row_number_is_not_taken_for_a_numbered_file(tmp_path, heading, key):
    for at in range(4):
        ids = {
            "AccessionNumber": str(at + 5000 * (heading != "PatientID")),
            "PatientID": str(3 - at),
        }
        save_dicom(tmp_path / f"images/{at}.dcm", RAMP, SeriesInstanceUID=f"1.2.{5000 + at}", **ids)
    keys = [key.format(row if heading == "PatientID" else 5003 - row) for row in range(4)]
    rows = [(row, keys[row], "aabb"[row]) for row in range(4)]
    labels = write(tmp_path / "t.csv", [("", heading, "label"), *rows])
    assert [case.label for case in load_images(tmp_path / "images", labels).cases] == list("bbaa")
