"""The manual states the schema, and a file that breaks it is refused even with a right checksum."""

import json
import re
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

import reml_manifold as rm
from reml_manifold.bases import BASES
from reml_manifold.estimators.saving import basis_document, read_basis
from reml_manifold.storage import fields, files, schema

HERE = Path(__file__).parent
NAMES = ["given_noise", "grid_route", "fpca_route"]


def rows(field, path=""):
    """The path and the type of each field, down to the parts that have their own table."""
    if isinstance(field, dict):
        return [row for key in field for row in rows(field[key], f"{path}.{key}")]
    if isinstance(field, fields.ListOf) and isinstance(field.item, dict):
        return rows(field.item, f"{path}[]")
    return [(path[1:], fields.describe(field))]


def test_the_manual_lists_every_field_with_its_type():
    page = (HERE.parents[1] / "docs" / "saved-models.md").read_text("utf-8")
    listed = {
        name: re.findall(r"^\| `(.+?)` \| (.+?) \| .+ \|$", table, re.MULTILINE)
        for name, table in re.findall(r"^### (\w+)\n(.*?)(?=^#|\Z)", page, re.MULTILINE | re.DOTALL)
    }
    parts = [part for part in vars(schema).values() if isinstance(part, fields.Part)]
    assert listed == {part.name: rows(part.fields) for part in parts}
    assert f"## Format version {schema.VERSION}" in page


@pytest.mark.parametrize(
    "basis", [*(kind(5) for kind in BASES.values()), rm.BSplineBasis(knots=[0.1, 0.25])], ids=repr
)
def test_every_basis_has_a_document(basis):
    document = json.loads(json.dumps(basis_document(basis)))
    fields.check(document, schema.BASIS, "basis", {})
    assert read_basis(document) == basis


def test_a_basis_of_the_users_own_class_is_not_saved_as_another():
    class Shifted(rm.FourierBasis):
        pass

    with pytest.raises(rm.InputError, match="Shifted cannot be saved"):
        basis_document(Shifted(3))


def saved_file(name, version, folder):
    path = HERE / "version_1" / f"{name}.model.json"
    if version == schema.VERSION:
        rm.load(path).save(path := folder / "saved.json")
    return json.loads(path.read_text())


def load(saved, folder, reseal=True):
    if reseal:
        saved = saved | {"sha256": files.checksum(saved["kind"], saved["state"], saved["version"])}
    (path := folder / "edited.json").write_text(json.dumps(saved))
    return rm.load(path)


def places(value):
    """Each container and key, with the last entry of a list standing for all."""
    keys = list(value) if isinstance(value, dict) else [-1] if isinstance(value, list) else []
    for key in keys if value else []:
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("version", [1, schema.VERSION])
@pytest.mark.parametrize("name", NAMES)
def test_no_field_can_be_spoilt_into_another_error(name, version, tmp_path):
    saved = saved_file(name, version, tmp_path)
    # The migration takes the truth of any value for the first two, and has no use for the last.
    lenient = ("fit_mean", "progress", "route") if version == 1 else ()
    for owner, key in [place for place in places(saved["state"]) if place[1] not in lenient]:
        original = owner[key]
        for owner[key] in ({}, [[]]):
            with pytest.raises(rm.InputError, match="is damaged: state"):
                load(saved, tmp_path)
        owner[key] = original
    assert load(saved, tmp_path).summary()


@pytest.mark.parametrize(
    ("name", "path", "change", "message"),
    [
        ("given_noise", "model", lambda v: v | {"extra": 1}, "model has no place for extra"),
        ("given_noise", "model.leftover", lambda v: {"estimate": 0}, "leftover lacks error"),
        ("given_noise", "model.spread", lambda v: 0, "spread must be positive, got 0"),
        ("given_noise", "model.n_curves", lambda v: True, "must be count, got true"),
        ("given_noise", "model.components.factor", lambda v: v[:1], "2 entries in place of 1"),
        ("given_noise", "model.components.basis.size", lambda v: 6, "M is the basis's size"),
        ("given_noise", "model.mean.terms", lambda v: [], "P is the terms' total size"),
        ("given_noise", "model.observation.coefficients", lambda v: [0], "given or estimated"),
        ("given_noise", "model.log_variances", lambda v: {k: [] for k in v}, "have a variance"),
        ("grid_route", "model.integrals", lambda v: v[1:], "F counts"),
        ("grid_route", "model.basis", lambda v: "eigen", "the eigenfunctions exist"),
        ("fpca_route", "route.model.mean.covariance", lambda v: v[1:], "3 entries in place of 4"),
    ],
)
def test_a_broken_field_is_named(name, path, change, message, tmp_path):
    saved = saved_file(name, schema.VERSION, tmp_path)
    *outer, key = path.split(".")
    owner = reduce(getitem, outer, saved["state"])
    owner[key] = change(owner[key])
    with pytest.raises(rm.InputError, match=message):
        load(saved, tmp_path)


@pytest.mark.parametrize("version", [1, schema.VERSION])
@pytest.mark.parametrize("name", NAMES)
def test_an_edited_envelope_is_refused(name, version, tmp_path):
    saved = saved_file(name, version, tmp_path)
    edits = [{"kind": kind} for kind in (*schema.KINDS, "SpikedPCA", []) if kind != saved["kind"]]
    edits += [{"version": other} for other in (0, 1, 2, "2", None) if other != version]
    for edit in [*edits, {"state": None}, {"state": float("nan")}, {"sha256": None}]:
        with pytest.raises(rm.InputError, match="is damaged"):
            load(saved | edit, tmp_path, reseal=False)
