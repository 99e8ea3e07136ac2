"""Text that stands for numbers, gaps or known categories, as files and their readers leave it."""

import datetime
import io
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import xpboost
from xpboost import AdaBoostClassifier
from xpboost._model.document import FormatError, from_document, to_document

from ..problems import rounds_of

pd, pl = map(pytest.importorskip, ["pandas", "polars"])

ROWS = np.arange(300)
WHOLE = np.random.default_rng(0).permutation(300) % 100
AMOUNT = WHOLE + np.random.default_rng(1).integers(100, size=300) / 100
GAPS = ROWS % 41 == 7
Y = AMOUNT > 50
ANSWERS = np.array(["No", "Yes", "Maybe"])[ROWS % 3]
YES = ANSWERS == "Yes"


def frame(values, dtype=None):
    return pd.DataFrame({"c": pd.Series(values, dtype=dtype)})


def fit(X, y=Y, **parameters):
    return AdaBoostClassifier(5, **parameters).fit(X, y)


def marked(values, marker):
    return [marker if gap else value for gap, value in zip(GAPS, values, strict=True)]


def kind_of(X, **parameters):
    return fit(X.assign(amount=AMOUNT), **parameters)._model.schema.kinds[0]


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv], ids=["pandas", "polars"])
@pytest.mark.parametrize("marker", [" ", "?", "-", "NA", "N/A", "null", " ? ", "."])
def test_a_file_with_gap_markers_gives_the_model_of_its_clean_copy(read, marker):
    def file(gap):
        columns = [f"id-{row}" for row in ROWS], marked(AMOUNT, gap), marked(WHOLE, gap), ANSWERS
        lines = [
            "id,amount,whole,answer",
            *(",".join(map(str, r)) for r in zip(*columns, strict=True)),
        ]
        return read(io.BytesIO("\n".join(lines).encode()))

    raw, clean, y = file(marker), file(""), Y ^ (WHOLE > 90)
    model, expected = fit(raw, y), fit(clean, y)
    assert to_document(model._model) == to_document(expected._model)
    assert model.score(raw, y) > 0.9
    for rows in (slice(None), slice(0, 5), slice(7, 8)):
        for batch in (raw[rows], clean[rows]):
            assert_array_equal(model.predict_proba(batch), expected.predict_proba(clean[rows]))


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (AMOUNT.astype(str), AMOUNT),
        ([f"{value:.6E}" for value in AMOUNT], AMOUNT),
        ([f" {value}" for value in WHOLE], WHOLE),
        ([f"\N{MINUS SIGN}{value}" for value in AMOUNT], -AMOUNT),
        (marked(AMOUNT, "?"), marked(AMOUNT, np.nan)),
        ([*WHOLE[:150], *WHOLE[150:].astype(str)], WHOLE),
        (marked(Y.astype(str), "?"), marked(Y * 1.0, np.nan)),
        (
            marked([datetime.date(2000 + year, 1, 1) for year in WHOLE], "-"),
            marked([datetime.date(2000 + year, 1, 1) for year in WHOLE], None),
        ),
    ],
)
def test_other_spellings_of_a_clean_column(text, clean):
    model, expected = fit(frame(text, object)), fit(frame(clean))
    assert to_document(model._model) == to_document(expected._model)
    assert rounds_of(fit([[value] for value in text])) == rounds_of(expected)
    assert_array_equal(expected.predict_proba(frame(text)), expected.predict_proba(frame(clean)))


@pytest.mark.parametrize(
    ("X", "declared"),
    [
        (frame((ROWS % 3).astype(str)), "from_dtype"),
        (frame(marked((ROWS % 3).astype(str), "?"), "category"), "from_dtype"),
        (frame(marked((ROWS % 3).astype(str), "?")), ["c"]),
        (frame(ROWS % 3), ["c"]),
    ],
)
def test_codes_stay_categories_and_take_markers_and_numbers(X, declared):
    model = fit(X, YES, categorical_features=declared)
    assert kind_of(X, categorical_features=declared) == "category"
    expected = model.decision_function(frame([0, 1, 2, np.nan]))
    assert expected[1] > 0 > max(expected[0], expected[2])
    for batch in (["0", "1", "2", "?"], ["0.0", " 1", "2.0", "7"], [0, 1, 2, 7]):
        assert_array_equal(model.decision_function(frame(batch)), expected)
        assert model.decision_function(frame(batch[3:])) == expected[3]


DAYS = pd.Timestamp("2020-01-01 09:30") + pd.to_timedelta(WHOLE * 37, "D")
DATE_FORMS = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y %I:%M %p", "%d.%m.%Y", "%Y-%m-%dT%H:%M:%SZ"]
DATE_FORMS += ["%b-%Y", "%d %B %Y", "%a, %b %d, %Y", "%Y-%m"]


@pytest.mark.parametrize(
    ("values", "problem"),
    [
        *(
            ([form.format(value) for value in AMOUNT], "format of their own")
            for form in ("{:.2f}%", "${:.0f}", "({:.2f})", "{:.1f} €", "{:.1f} kg")
        ),
        ([f"{value * 20:,}" for value in WHOLE], "format of their own"),
        (marked([str(value).replace(".", ",") for value in AMOUNT], "?"), "format of their own"),
        (marked(AMOUNT.astype(str), "<0.5"), "such as '<0.5'"),
        (marked(AMOUNT.astype(str), "12..5"), "also text such as '12..5'"),
        (marked(WHOLE.astype(str), "unknown"), "also text such as 'unknown'"),
        *((DAYS.strftime(form), "dates or times as text") for form in DATE_FORMS),
    ],
)
def test_values_that_take_a_guess_to_read_are_refused(values, problem):
    with pytest.raises(ValueError, match=f"Column 'c' holds .*{problem}.*categorical_features"):
        fit(frame(values))
    assert kind_of(frame(values), categorical_features=["c"]) == "category"
    assert kind_of(frame(values, "category")) == "category"


@pytest.mark.parametrize(
    "values",
    [
        [f"{value} months" for value in WHOLE],
        [f"{value + 800}xx" for value in WHOLE],
        [f"{row:04}-VHVEG" for row in ROWS],
        [f"PC {row}" if row % 25 == 0 else str(17_000 + row) for row in ROWS],
        [f"10.0.{value}.{row % 256}" for row, value in enumerate(WHOLE)],
        marked([str(10**19 + row) for row in ROWS.tolist()], ""),
        [f"{value // 10}0%" for value in WHOLE],
    ],
)
def test_names_with_digits_are_categories(values):
    assert kind_of(frame(values)) == "category"


def test_a_column_of_one_marker_is_empty():
    assert kind_of(frame(["?"] * 300)) == "empty"


def test_a_code_is_one_category_as_text_and_as_a_number():
    mixed = frame([1, "a", "1", 2] * 75, object)
    assert list(fit(mixed, ROWS % 2)._model.schema.codes[0]) == ["1", "2", "a"]


def test_other_text_among_numbers_is_shown():
    with pytest.raises(ValueError, match="'c' held numbers at fit, but holds text, such as '1,5'"):
        fit(frame(AMOUNT)).predict(frame(["2.5", "?", "1,5"]))


def test_other_spellings_of_a_category_match():
    model = fit(frame(ANSWERS), YES)
    assert model.predict(frame(["yes ", "YES", " no", "Oui"])).tolist() == [1, 1, 0, 0]
    model = fit(frame(np.where(YES, "São Paulo", ANSWERS)), YES)
    assert model.predict(frame(["Sa\N{COMBINING TILDE}o\N{NO-BREAK SPACE}Paulo"]))[0]
    codes = (ROWS % 3 + 1) / 10
    for before, after in [(codes, codes.astype("f4")), (codes.astype("f4"), codes)]:
        assert fit(frame(before), YES, categorical_features=[0]).score(frame(after), YES) == 1


def test_a_spelling_that_fits_two_categories_is_missing():
    model = fit(frame(["ab", "AB", "c", "d", "e"] * 60), ROWS % 5 < 2)
    assert model.predict(frame(["ab", "AB", "Ab", None])).tolist() == [1, 1, 0, 0]


def test_a_batch_of_mostly_unseen_categories_is_warned_of(tmp_path):
    fit(frame(ANSWERS).assign(unused="a"), YES).save(tmp_path / "model.json")
    model = xpboost.load(tmp_path / "model.json")
    with pytest.warns(UserWarning, match=r"Column 'c' .* 40 of 50 rows, such as 'Y'"):
        model.predict(frame(["N"] * 15 + ["Y"] * 25 + ["No"] * 10).assign(unused="a"))
    for quiet in (["Y"] * 5, ["Y"] * 30 + ["No"] * 40, ["?"] * 50, ["YES"] * 50):
        model.predict(frame(quiet).assign(unused="b"))


def test_new_values_are_no_surprise_where_training_was_full_of_them():
    model = fit(frame(np.where(YES, "common", [f"id{row}" for row in ROWS])), YES)
    assert model.predict(frame(["common"] + [f"new{row}" for row in ROWS]))[0]


def test_onnx_inputs_are_cleaned():
    pytest.importorskip("onnx")
    from xpboost.onnx import to_inputs

    model = fit(frame(ANSWERS).assign(amount=AMOUNT), YES)
    inputs = to_inputs(model, frame(["YES ", "no"]).assign(amount=["?", "1.5"]))
    assert inputs["c"].tolist() == ["Yes", "No"]
    assert_array_equal(inputs["amount"], [np.nan, 1.5])


def test_a_format_1_model_matches_only_exact_spellings(tmp_path):
    X = frame(ANSWERS).assign(amount=AMOUNT)
    model = xpboost.load(Path(__file__).with_name("format_1_answers.json"))
    model.save(tmp_path / "model.json")
    for old in (model, xpboost.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(model))):
        assert old.predict(X)[1]
        assert not old.predict(X.assign(c="YES")).any()
        with pytest.raises(ValueError, match="'amount' held numbers at fit, but holds text"):
            old.predict(X.astype(str))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.update(n_features=0), "no features"),
        (lambda d: d.update(n_features=10**30), "too many features"),
        (lambda d: d.update(n_features=2), "only some features have names"),
        (lambda d: d.update(cleans_text=1), "cleans_text"),
        (lambda d: d["features"][0].update(position=1), "out of range"),
        (lambda d: d["features"].append(d["features"][0]), "out of order"),
        (lambda d: d["features"][0].update(ordered="no"), "ordered"),
    ],
)
def test_a_stored_schema_is_checked(change, message):
    document = to_document(fit(frame(ANSWERS), YES)._model)
    change(document)
    with pytest.raises(FormatError, match=message):
        from_document(document)


def test_amounts_whose_marker_is_in_other_rows_get_a_warning():
    X = pd.read_csv(io.StringIO("c\n?\n" + "\n".join(map(str, ROWS * 7))))[1:]
    with pytest.warns(UserWarning, match="'c' holds 300 different whole numbers as text"):
        AdaBoostClassifier(3).fit(X.assign(other=AMOUNT), Y)


@pytest.mark.parametrize("answers", [("None", "NA"), ("-", "?"), ("None", None)])
def test_markers_with_no_number_among_them_are_categories(answers):
    X = frame(np.where(Y, *answers), object)
    assert AdaBoostClassifier(3).fit(X, Y).score(X, Y) == 1
