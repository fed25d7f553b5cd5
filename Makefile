PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
NLP := .venv-nlp/bin
# Containers often set this variable, which makes each Spark worker recompile its imports at startup.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo demo-nlp test test-fast test-main test-nlp test-cluster bundle environment lint bench bench-scoring bench-training bench-scale bench-commands bench-quality bench-learners bench-search bench-claims bench-ecommerce bench-answers clean

install: .venv/.installed

.venv/.installed: setup.py
	$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 10) else "sitestack needs Python 3.10 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[local,dev]'
	touch $@

demo: install
	rm -rf demo/workspace
	$(BIN)/sitestack demo demo
	$(BIN)/sitestack run demo/crawl --labels demo/labels.csv --workspace demo/workspace --out demo/synthetic-predictions.csv \
		--set search.enabled=true --set search.genomes=24 --set search.population=12

# Spark NLP runs on Spark 3.5, so it has an environment of its own.
.venv-nlp/.linked: setup.py
	$(PYTHON) -m venv .venv-nlp
	$(NLP)/pip install --quiet --no-deps --editable .
	touch $@

.venv-nlp/.installed: .venv-nlp/.linked
	$(NLP)/pip install --quiet --no-compile 'sitestack[local-nlp]' pytest pytest-spark
	$(NLP)/python -c 'from sitestack.spark.nlp.runtime import prepare_spark_nlp; prepare_spark_nlp()'
	touch $@

demo-nlp: .venv-nlp/.installed
	rm -rf demo/workspace-nlp demo/tagger
	$(NLP)/sitestack demo demo
	$(NLP)/sitestack nlp tagger demo/treebank.conllu --out demo/tagger
	$(NLP)/sitestack run demo/crawl --labels demo/labels.csv --workspace demo/workspace-nlp --out demo/synthetic-predictions.csv \
		--set views.text.nlp.phrase.pipeline=demo/tagger --set views.text.nlp.phrase.languages=en

# PyTorch is a download of several gigabytes, so only the targets that need it install it.
.venv/.embeddings: .venv/.installed
	$(BIN)/pip install --quiet --no-compile 'sitestack[embeddings]'
	touch $@

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The two environments are installed and tested in parallel, because both often block on the network or on Spark.
# .venv-nlp is linked first, because concurrent editable installs would write the same egg-info files.
test: .venv-nlp/.linked
	$(MAKE) --no-print-directory -j2 --keep-going test-main test-nlp

# JAVA_HOME names a directory without Java, so a test that needs a JVM and lacks the marker fails here.
test-fast: lint
	JAVA_HOME=$(CURDIR)/tests $(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not jvm and not torch'

test-main: lint .venv/.embeddings .venv/.peers
	$(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

test-nlp: .venv-nlp/.installed
	$(NLP)/pytest tests/spark_nlp

# Targets for a cluster without internet access. Run them with the cluster's operating system and Python version.
SPARK ?= 4.1
bundle: install
	rm -rf build dist/wheels dist/jars
	$(BIN)/pip wheel --quiet --wheel-dir dist/wheels . 'pandas<3' setuptools
	SITESTACK_JARS=dist/jars $(BIN)/python -m sitestack.spark.jars $(SPARK)

environment: bundle
	rm -rf dist/environment
	$(PYTHON) -m venv dist/environment
	dist/environment/bin/pip install --quiet --no-index --find-links dist/wheels sitestack setuptools
	tar --create --directory dist/environment . | gzip --fast > dist/environment.tar.gz

.seaweedfs/bin/weed:
	micromamba create --quiet --yes --prefix $(CURDIR)/.seaweedfs --channel conda-forge seaweedfs

test-cluster: environment .venv-nlp/.installed .seaweedfs/bin/weed
	$(BIN)/pytest tests/cluster

# The libraries of the pipelines that sitestack is compared with.
.venv/.peers: .venv/.installed
	$(BIN)/pip install --quiet 'sitestack[bench]'
	touch $@

bench: bench-scoring bench-training

bench-scoring: .venv/.peers
	$(BIN)/sitestack prepare
	$(BIN)/python -m benchmarks.scoring_speed $(DATA) $(WORK)

bench-training: install
	$(BIN)/python -m benchmarks.training_speed $(DATA)

bench-scale: install
	$(BIN)/python -m benchmarks.scaling $(WORK)

bench-commands: install
	$(BIN)/python -m benchmarks.command_times

bench-quality: .venv/.embeddings
	$(BIN)/python -m benchmarks.preset_quality $(DATA) $(WORK)

bench-learners: install
	$(BIN)/python -m benchmarks.learner_quality $(DATA)

bench-search: install
	$(BIN)/python -m benchmarks.search_cost $(DATA)

bench-claims: .venv-nlp/.installed
	$(NLP)/python -m benchmarks.innovation_claims $(DATA)

bench-ecommerce: install
	$(BIN)/python -m benchmarks.ecommerce_table $(DATA)

bench-answers: install
	$(BIN)/python -m benchmarks.analysis_accuracy $(DATA) $(WORK)

clean:
	rm -rf .venv .venv-nlp .seaweedfs demo build dist lib/*.egg-info
