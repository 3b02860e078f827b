# Installs the real clients under build/clients. `make test-clients` at the root runs this.
OUT := $(abspath ../../build/clients)
PYTHON ?= python3

all: $(OUT)/python-0.8 $(OUT)/node $(OUT)/go $(OUT)/java

$(OUT)/python-0.8: Makefile
	rm -rf $@
	$(PYTHON) -m pip install --quiet --target $@ pyroscope-io==0.8.16

$(OUT)/node: node/package.json node/busy.js
	mkdir -p $@
	cp $^ $@
	npm install --prefix $@ --silent --no-audit --no-fund --ignore-scripts
	touch $@

$(OUT)/go: $(wildcard go/go.* go/*/*.go)
	go build -C go -o $@/ ./...
	touch $@

$(OUT)/java: java/Busy.java Makefile
	mvn --batch-mode --quiet dependency:copy -Dartifact=io.pyroscope:agent:2.9.2 \
		-DoutputDirectory=$@ -Dmdep.stripVersion
	javac -cp $@/agent.jar -d $@ $<
	touch $@

.DELETE_ON_ERROR:
