package e2e

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// layers is the design: a package may import from its own layer and from those before it. The longest prefix counts.
var layers = [][]string{
	{"internal"},
	{"bus", "minion/host", "minion/outbox", "minion/grains", "internal/python"},
	{"sls"},
	{"master/", "beacons"},
	{"minion/modules"},
	{"orchestrate", "reactor"},
	{"runners"},
	{"minion"},
	{"deploy/ssh"},
	{"master", "deploy", "master/api", "master/syndic"},
	{"internal/cli"},
	{"cmd", "internal/e2e"},
}

func layerOf(path string) int {
	layer, longest := -1, 0
	for i, prefixes := range layers {
		for _, prefix := range prefixes {
			if (path == prefix || strings.HasPrefix(path, strings.TrimSuffix(prefix, "/")+"/")) && len(prefix) > longest {
				layer, longest = i, len(prefix)
			}
		}
	}
	return layer
}

func TestImportsFollowTheDesign(t *testing.T) {
	t.Parallel()
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}|{{join .Deps " "}}`, "natron/...").Output()
	must(t, err)
	for line := range strings.Lines(string(listing)) {
		direct, all, _ := strings.Cut(line, "|")
		imports := strings.Fields(direct)
		path := strings.TrimPrefix(imports[0], "natron/")
		if layerOf(path) < 0 {
			t.Errorf("%s is in no folder of the design", path)
		}
		for _, imported := range imports[1:] {
			own, isOwn := strings.CutPrefix(imported, "natron/")
			isTransport := strings.Contains(imported, "/nats-io/") || strings.Contains(imported, "/go-zeromq/")
			if isOwn && layerOf(own) > layerOf(path) || isTransport && !strings.HasPrefix(path+"/", "bus/") {
				t.Errorf("%s imports %s", path, imported)
			}
		}
		if strings.HasPrefix(path+"/", "sls/") && slices.Contains(strings.Fields(all), "natron/bus") {
			t.Errorf("%s knows the bus", path)
		}
		if path == "cmd/natron" && strings.Contains(all, "/aws/") {
			t.Error("every minion would carry a cloud SDK")
		}
	}
}
