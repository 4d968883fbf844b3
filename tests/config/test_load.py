import pytest

import lidaranchors as la

CLEAN = """\
format: 1
range: {x: [0, 69.12], y: [-39.68, 39.68], z: [-3, 1]}
voxel_size: [0.16, 0.16, 4]
stride: 2
classes:
  Car:
    sizes: [[3.9, 1.6, 1.56]]
    bottom_z: -1.78
"""


@pytest.fixture
def load(tmp_path):
    def call(text):
        (tmp_path / "c.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return la.load_config(tmp_path / "c.yaml")

    return call


def test_a_class_may_have_its_own_file(load, tmp_path):
    (tmp_path / "car.yaml").write_text("sizes: [[3.9, 1.6, 1.56]]\nbottom_z: -1.78")
    text = CLEAN.partition("Car:")[0] + "Car: car.yaml"
    assert load(text) == load(CLEAN)
    (tmp_path / "car.yaml").write_text("size: 1")
    with pytest.raises(ValueError, match="car.yaml: unknown key 'size'; did you mean 'sizes'"):
        load(text)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "  \r\n\r\n"),
        CLEAN.replace("  ", "\t").replace(": ", ":\t"),
        CLEAN.replace("stride", "Stride").replace("classes", "CLASSES"),
        CLEAN.replace("0.16,", "16e-2,").replace("-1.78", "'-1.78'"),
    ],
)
def test_as_people_type_it(load, text):
    assert load(text) == load(CLEAN)


@pytest.mark.parametrize("name", ["No", "010", "vélo cargo", "null"])
def test_class_names_stay_text(load, name):
    assert load(CLEAN.replace("Car", name)).class_names == [name]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("bottom_z", "botom_z", "classes.Car: unknown key 'botom_z'; did you mean 'bottom_z'"),
        ("stride: 2", "stride: 2\nstride: 4", "line 5: the key 'stride' is repeated"),
        ("69.12", "70", r"range.x .* nearest range that works is \[0, 70.08\]"),
        ("-39.68, 39.68", "-40.1, 40.1", r"range.y .* \[-40.16, 40.16\]"),
        ("format: 1", "format: 2", "format is 2.*newer lidaranchors"),
        ("format: 1", "", "format is missing"),
        ("[[3.9, 1.6, 1.56]]", "[3.9, 1.6, 1.56]", r"write sizes: \[\[length"),
        ("3.9", "-3.9", r"classes.Car.sizes\[0\]\[0\] is -3.9"),
        ("3.9", "3,9", "at most 3 items"),
        ("-1.78", ".nan", "classes.Car.bottom_z"),
        ("-1.78", "yes", "not true or false"),
        ("    bottom_z: -1.78", "", "bottom_z is missing"),
        ("-1.78", "0\n    positive_iou: 0.3", "negative_iou .* is above positive_iou"),
        ("-1.78", "0\n  CAR: {sizes: [[1, 1, 1]], bottom_z: 0}", "names both 'Car' and 'CAR'"),
        ("-1.78", "0\n  Van: van.yaml", "classes.Van: there is no file"),
        ("0.16, 0.16", "0.0001, 0.0001", "over the limit"),
        ("[-3, 1]", "[1, -3]", "low < high"),
        ("[-3, 1]", "[-3, 1", "line 2: not valid YAML"),
        ("stride: 2", "stride: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("stride: 2", "stride: " + "[" * 5000, "levels of nesting"),
        ("stride: 2", "stride: &a [*a]", "over the limit"),
    ],
)
def test_mistakes_name_the_key_and_the_fix(load, old, new, message):
    with pytest.raises(ValueError, match=f"c.yaml.*{message}"):
        load(CLEAN.replace(old, new))


def test_files_that_are_no_config(load):
    aliases = "".join(f"k{n + 1}: &k{n + 1} [{f'*k{n}, ' * 9}]\n" for n in range(12))
    for text, message in [
        ("k0: &k0 [1]\n" + aliases, "over the limit"),
        ("#" * 2**21, "over the limit"),
        (CLEAN.encode("utf-16"), "save the file as UTF-8"),
        ("", "format is missing"),
        ("- 1", "should be a mapping"),
    ]:
        with pytest.raises(ValueError, match=message):
            load(text)
    with pytest.raises(ValueError, match="did you mean 'kitti'"):
        la.load_config("kiti")
