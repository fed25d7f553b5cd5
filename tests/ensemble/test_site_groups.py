"""MinHash against exact Jaccard similarity, and the relations that put sites into one group."""

from itertools import combinations, pairwise
from random import Random

import numpy as np
import polars as pl
import pytest

from sitestack.ensemble.site_groups import group_sites
from sitestack.text.minhash import compute_signatures, compute_site_signatures


def generate_words(rng, count):
    return [f"w{rng.randrange(5000)}" for _ in range(count)]


def replace_words(rng, words, probability):
    return [f"x{rng.randrange(5000)}" if rng.random() < probability else word for word in words]


def compute_jaccard(first_words, second_words):
    first, second = set(pairwise(first_words)), set(pairwise(second_words))
    return len(first & second) / len(first | second)


def group_by_name(sites, declared_groups=()):
    return group_sites(sites, range(len(sites)), [b""] * len(sites), declared_groups, 5).tolist()


def group_by_signature(signatures):
    sites = [f"firm{index}.example" for index in range(len(signatures))]
    return group_sites(sites, range(len(sites)), signatures, [], 5)


@pytest.mark.parametrize("seed", range(3))
def test_signatures_estimate_jaccard_similarity(seed):
    rng = Random(seed)
    errors = []
    for _ in range(100):
        words = generate_words(rng, rng.choice([20, 200, 3000]))
        copy = replace_words(rng, words, rng.random() / 2)
        signatures = compute_signatures(pl.Series([" ".join(words), "\n".join(copy).upper()]))
        first, second = (np.frombuffer(signature, np.uint16) for signature in signatures)
        errors.append((first == second).mean() - compute_jaccard(words, copy))
    assert abs(np.mean(errors)) < 0.015
    assert np.std(errors) < 0.05


@pytest.mark.parametrize("seed", range(3))
def test_groups_agree_with_exact_similarity_under_a_shared_template(seed):
    rng = Random(seed)
    template = generate_words(rng, 100)
    texts = [template + generate_words(rng, 120) for _ in range(60)]
    texts += [replace_words(rng, rng.choice(texts[:20]), 0.02) for _ in range(40)]
    groups = group_by_signature(compute_signatures(pl.Series(map(" ".join, texts))))
    for first, second in combinations(range(len(texts)), 2):
        assert (groups[first] == groups[second]) == (compute_jaccard(texts[first], texts[second]) > 0.5)


def test_a_template_that_most_sites_share_does_not_relate_them():
    rng = Random(0)
    template = generate_words(rng, 500)
    texts = [template + generate_words(rng, 100) for _ in range(60)]
    groups = group_by_signature(compute_signatures(pl.Series(map(" ".join, [*texts, [*texts[7], "copy"]]))))
    assert groups.tolist() == [*range(60), 7]


def test_a_copy_of_only_the_home_page_joins_its_site():
    home, subpages, other = (" ".join(generate_words(Random(seed), 300)) for seed in range(3))
    signatures = compute_site_signatures(
        pl.Series([home, home, other, "", ""]), pl.Series([f"{home} {subpages}", home, other, "", ""])
    )
    assert group_by_signature(signatures).tolist() == [0, 0, 1, 2, 3]


def test_sites_of_one_firms_domain_form_a_group():
    sites = [
        "group.com/steel",
        "glass.group.com",
        "group.de",
        "facebook.com/a",
        "facebook.com/b",
        "10.0.0.1",
        "10.0.0.2",
    ]
    assert group_by_name(sites) == [0, 0, 0, 1, 2, 3, 4]


def test_a_domain_with_more_sites_than_a_fold_holds_is_a_platform():
    assert len(set(group_by_name([f"firm{index}.host.example" for index in range(50)]))) == 50


def test_declared_groups_are_transitive():
    declared_groups = [("a.pl", "x"), ("b.pl", "x"), ("b.pl", "y"), ("c.pl", "y"), ("absent.pl", "y")]
    assert group_by_name(["a.pl", "b.pl", "c.pl", "d.pl"], declared_groups) == [0, 0, 0, 1]
