"""Custom pipelines from a crawl to predictions. Each step runs as a program, so its time includes startup.

python -m benchmarks.scoring_peers STEP CRAWL WORK

A step reads the WARC files in CRAWL, and keeps its models and outputs in WORK. Libraries are imported inside
the functions, so that a step loads only those that it uses.
"""

import csv
import pickle
import sys
from collections import defaultdict
from functools import cache, partial
from multiprocessing import Pool
from pathlib import Path
from urllib.parse import urlsplit

PROCESS_COUNT = 2
MAX_PAGES_PER_SITE = 50
MAX_CHARACTERS_PER_PAGE = 50_000
SITES_PER_BATCH = 100
SPARK_SETTINGS = {
    "spark.sql.shuffle.partitions": "2",
    "spark.ui.enabled": "false",
    "spark.driver.memory": "3g",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
}


@cache
def _load_suffix_list():
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()


@cache
def _get_site(host):
    return _load_suffix_list().privatesuffix(host) or host


def _list_archives(crawl_directory):
    return sorted(crawl_directory.glob("*.gz"))


def _parse_archive(path):
    from fastwarc.warc import ArchiveIterator, WarcRecordType
    from resiliparse.parse.html import HTMLTree

    with path.open("rb") as file:
        for record in ArchiveIterator(file, WarcRecordType.response):
            tree = HTMLTree.parse_from_bytes(record.reader.read(), record.http_charset or "utf-8")
            yield record.headers["WARC-Target-URI"], tree


def _count_parsed_pages(path):
    return sum(1 for _ in _parse_archive(path))


def _extract_archive(path):
    """Return the site, URL and text of each page in the WARC file `path`."""
    from resiliparse.extract.html2text import extract_plain_text

    pages = []
    for url, tree in _parse_archive(path):
        text = extract_plain_text(tree, preserve_formatting=False)[:MAX_CHARACTERS_PER_PAGE]
        pages.append((_get_site(urlsplit(url).hostname), url, f"{tree.title}\n{text}"))
    return pages


def _extract_crawl(crawl_directory):
    with Pool(PROCESS_COUNT) as pool:
        archives = pool.imap_unordered(_extract_archive, _list_archives(crawl_directory))
        return [page for pages in archives for page in pages]


def _build_site_documents(pages):
    """Return the concatenated texts of each site's shallowest `pages`."""
    texts_by_site = defaultdict(list)
    for site, _, text in sorted(pages, key=lambda page: (page[1].count("/"), page[1])):
        texts_by_site[site].append(text)
    return {site: "\n".join(texts[:MAX_PAGES_PER_SITE]) for site, texts in texts_by_site.items()}


def _read_labels(crawl_directory):
    with (crawl_directory.parent / "labels.csv").open() as file:
        return {row["site"]: row["company"] == "yes" for row in csv.DictReader(file)}


@cache
def _load_model(work_directory):
    return pickle.loads((work_directory / "peer.pickle").read_bytes())


def _compute_margins(work_directory, documents):
    return _load_model(work_directory).decision_function(documents)


def _score_pages(pages, work_directory):
    documents_by_site = _build_site_documents(pages)
    documents = list(documents_by_site.values())
    # The model is loaded before the fork, so that the workers inherit it.
    _load_model(work_directory)
    with Pool(PROCESS_COUNT) as pool, (work_directory / "peer.csv").open("w") as file:
        batches = (
            documents[start : start + SITES_PER_BATCH] for start in range(0, len(documents), SITES_PER_BATCH)
        )
        batch_margins = pool.imap(partial(_compute_margins, work_directory), batches)
        margins = (margin for batch in batch_margins for margin in batch)
        csv.writer(file).writerows(zip(documents_by_site, margins, strict=True))


def train_model(crawl_directory, work_directory):
    """Fit TF-IDF and a linear SVM for the task `company`, and write them to peer.pickle."""
    from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    labels = _read_labels(crawl_directory)
    documents = _build_site_documents(_extract_crawl(crawl_directory))
    sites = [site for site in documents if site in labels]
    model = make_pipeline(
        HashingVectorizer(ngram_range=(1, 2), alternate_sign=False, norm=None),
        TfidfTransformer(sublinear_tf=True),
        LinearSVC(C=0.5, class_weight="balanced"),
    )
    model.fit([documents[site] for site in sites], [labels[site] for site in sites])
    (work_directory / "peer.pickle").write_bytes(pickle.dumps(model))


def score_crawl(crawl_directory, work_directory):
    """Extract the texts with FastWARC and Resiliparse, and write each site's margin to peer.csv."""
    _score_pages(_extract_crawl(crawl_directory), work_directory)


def store_texts(crawl_directory, work_directory):
    """Extract the texts, and write them to a pickle file that is named after the crawl."""
    pages = _extract_crawl(crawl_directory)
    (work_directory / f"{crawl_directory.name}.pickle").write_bytes(pickle.dumps(pages))


def score_stored(crawl_directory, work_directory):
    """Read the texts that `store_texts` wrote, and write each site's margin to peer.csv."""
    pages = pickle.loads((work_directory / f"{crawl_directory.name}.pickle").read_bytes())
    _score_pages(pages, work_directory)


def parse_crawl(crawl_directory, work_directory):
    """Decompress and parse every page, and write nothing."""
    with Pool(PROCESS_COUNT) as pool:
        pool.map(_count_parsed_pages, _list_archives(crawl_directory), chunksize=1)


def _extract_with_beautiful_soup(path):
    from bs4 import BeautifulSoup
    from publicsuffixlist import PublicSuffixList
    from warcio.archiveiterator import ArchiveIterator

    suffix_list = PublicSuffixList()
    with path.open("rb") as file:
        for record in ArchiveIterator(file):
            if record.rec_type != "response":
                continue
            soup = BeautifulSoup(record.content_stream().read(), "lxml")
            for element in soup(["script", "style"]):
                element.extract()
            host = urlsplit(record.rec_headers["WARC-Target-URI"]).hostname
            text = soup.get_text(" ", strip=True)[:MAX_CHARACTERS_PER_PAGE]
            yield suffix_list.privatesuffix(host) or host, text


def _build_site_frame(crawl_directory):
    """Start Spark, and return a frame of each site's text, extracted over an RDD of paths."""
    from pyspark.sql import SparkSession

    from sitestack.spark.session import configure_worker_python

    configure_worker_python()
    spark = SparkSession.builder.master("local[2]").config(map=SPARK_SETTINGS).getOrCreate()
    paths = _list_archives(crawl_directory)
    pages = spark.sparkContext.parallelize(paths, len(paths)).flatMap(_extract_with_beautiful_soup)
    return (
        pages.toDF("site string, text string")
        .groupBy("site")
        .agg({"text": "collect_list"})
        .toDF("site", "texts")
        .selectExpr("site", f"concat_ws(' ', slice(texts, 1, {MAX_PAGES_PER_SITE})) AS text")
    )


def train_with_spark(crawl_directory, work_directory):
    """Fit an MLlib pipeline for the task `company`, and write it to mllib/."""
    from pyspark.ml import Pipeline
    from pyspark.ml.classification import LinearSVC
    from pyspark.ml.feature import IDF, HashingTF, RegexTokenizer

    sites = _build_site_frame(crawl_directory)
    label_rows = [(site, float(label)) for site, label in _read_labels(crawl_directory).items()]
    labels = sites.sparkSession.createDataFrame(label_rows, ["site", "label"])
    stages = [
        RegexTokenizer(inputCol="text", outputCol="words", pattern=r"\W+"),
        HashingTF(inputCol="words", outputCol="counts"),
        IDF(inputCol="counts", outputCol="features"),
        LinearSVC(maxIter=10),
    ]
    Pipeline(stages=stages).fit(sites.join(labels, "site").cache()).save(str(work_directory / "mllib"))


def score_with_spark(crawl_directory, work_directory):
    """Extract the texts with warcio and BeautifulSoup, and write MLlib's predictions to mllib.csv/."""
    from pyspark.ml import PipelineModel

    sites = _build_site_frame(crawl_directory)
    predictions = PipelineModel.load(str(work_directory / "mllib")).transform(sites)
    predictions.select("site", "prediction").write.csv(str(work_directory / "mllib.csv"), mode="overwrite")


STEPS = {
    step.__name__: step
    for step in (
        train_model,
        score_crawl,
        store_texts,
        score_stored,
        parse_crawl,
        train_with_spark,
        score_with_spark,
    )
}

if __name__ == "__main__":
    step_name, crawl_path, work_path = sys.argv[1:]
    STEPS[step_name](Path(crawl_path), Path(work_path))
