from pathlib import Path

from setuptools import find_packages, setup

CRAWL = ["scrapy>=2.20", "warcio>=1.7"]
NLP = ["spark-nlp==5.5.3", "huggingface-hub>=0.25", "onnx>=1.16", "safetensors>=0.4"]

setup(
    name="sitestack",
    version="0.1.0.dev0",
    description="Classify company websites from WARC crawls with stacked models on PySpark",
    long_description=Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.10",
    package_dir={"": "lib", "sitestack.presets": "conf/presets"},
    packages=[*find_packages("lib"), "sitestack.presets"],
    package_data={"sitestack": ["py.typed", "report/*.jinja"], "sitestack.presets": ["*.yaml"]},
    install_requires=[
        "ada-url>=1.15",
        "imagehash>=4.3",
        "isal>=1.6",
        "jinja2>=3.1",
        "matplotlib>=3.8",
        "numpy>=1.26",
        "pandas>=1.5",
        "pillow>=11.3",
        "polars>=2.0",
        "publicsuffixlist>=1.0",
        "pyarrow>=15",
        "pycld2>=0.42",
        "pydantic>=2.7",
        "python-calamine>=0.12",
        "pyyaml>=6",
        "rich>=14.1",
        "scikit-learn>=1.6",
        "scipy>=1.11",
        "selectolax>=1.0",
        "simplemma>=2.0",
        "skops>=0.11",
        "typer>=0.16",
        "urllib3[brotli,zstd]>=2.6",
        "w3lib>=2.6",
        "xlsxwriter>=3.1",
        "xxhash>=3.4",
    ],
    extras_require={
        # Clusters bring their own Spark and Delta. No Delta release supports the newest PySpark.
        "local": ["pyspark[connect]==4.1.1", "delta-spark==4.4.1", "pandas<3", *CRAWL],
        # Spark NLP is built for Spark 3.5, which needs setuptools on Python 3.12.
        "local-nlp": ["pyspark==3.5.10", "delta-spark==3.3.3", "pandas<3", "setuptools", *NLP],
        "nlp": NLP,
        "crawl": CRAWL,
        "screenshots": ["playwright>=1.48", *CRAWL],
        "ocr": ["pytesseract>=0.3.13"],
        "embeddings": ["sentence-transformers>=3"],
        "dev": [
            "botocore",
            "build",
            "databricks-sdk",
            "mypy",
            "onnx",
            "openpyxl",
            "playwright",
            "pytesseract",
            "pytest",
            "pytest-spark",
            "pytest-xdist",
            "rank-bm25",
            "ruff",
            "types-PyYAML",
        ],
    },
    entry_points={"console_scripts": ["sitestack = sitestack.cli:main"]},
)
