package manual_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"datastash/internal/command/plugindoc"
	"datastash/internal/config/options"
	"datastash/internal/testutil/clitest"
	"datastash/plugin"
	"datastash/test/patterns/geodb"
)

var update = flag.Bool("update", false, "rewrite docs/plugins")

const reference = "../../docs/plugins"

func TestMain(m *testing.M) { clitest.Main(m) }

func TestScripts(t *testing.T) { clitest.Scripts(t) }

func TestReferenceIsCurrent(t *testing.T) {
	pages := plugindoc.Pages()
	if *update {
		if err := os.RemoveAll(reference); err != nil {
			t.Fatal(err)
		}
		if err := os.Mkdir(reference, 0o755); err != nil {
			t.Fatal(err)
		}
		for name, text := range pages {
			clitest.Write(t, reference, name, text)
		}
	}
	files, _ := os.ReadDir(reference)
	for _, file := range files {
		pages[file.Name()] += "" // the page of a plugin that is gone
	}
	for name, want := range pages {
		if strings.ReplaceAll(clitest.Read(t, reference, name), "\r\n", "\n") != want {
			t.Errorf("docs/plugins/%s is stale; run go test ./test/manual -update", name)
		}
	}
}

func eachPlugin(t *testing.T, check func(*testing.T, *plugin.Definition)) {
	for _, kind := range plugindoc.Kinds {
		for _, d := range plugin.All(kind) {
			t.Run(string(kind)+"/"+d.Name, func(t *testing.T) {
				t.Parallel()
				check(t, d)
			})
		}
	}
}

func TestExamplesLoad(t *testing.T) {
	eachPlugin(t, func(t *testing.T, d *plugin.Definition) {
		if !strings.HasPrefix(d.Example, d.Name) {
			t.Fatalf("the example is %q", d.Example)
		}
		dir := t.TempDir()
		if strings.Contains(d.Example, ".mmdb") {
			if err := geodb.Write(dir); err != nil {
				t.Fatal(err)
			}
			if err := os.Rename(filepath.Join(dir, "city.mmdb"), filepath.Join(dir, "GeoLite2-City.mmdb")); err != nil {
				t.Fatal(err)
			}
		}
		if program := regexp.MustCompile(`command => \["(\w+)"`).FindStringSubmatch(d.Example); program != nil {
			clitest.RequireExecutable(t, program[1])
		}
		if strings.Contains(d.Details, "needs Ruby") {
			clitest.RequireExecutable(t, "ruby")
		}
		places := []string{string(d.Kind) + " { %s }"}
		if d.Kind == plugin.KindCodec { // some only read, and some only write
			places = []string{"input { stdin { codec => %s } }", "output { stdout { codec => %s } }"}
		}
		var complaints string
		for _, place := range places {
			cmd := clitest.Command(dir, "-t", "-e", fmt.Sprintf(place, d.Example))
			for _, variable := range regexp.MustCompile(`\$\{(\w+)\}`).FindAllStringSubmatch(d.Example, -1) {
				cmd.Env = append(cmd.Env, variable[1]+"=example")
			}
			out, err := cmd.CombinedOutput()
			if err == nil {
				return
			}
			complaints += string(out)
		}
		t.Error(complaints)
	})
}

func TestEverythingIsDescribed(t *testing.T) {
	eachPlugin(t, func(t *testing.T, d *plugin.Definition) {
		if !strings.HasSuffix(d.Summary, ".") {
			t.Errorf("the summary %q is not a sentence", d.Summary)
		}
		seen := map[string]bool{}
		for _, o := range options.Describe(d.Options()) {
			if !strings.HasSuffix(o.Doc, ".") {
				t.Errorf("the doc of %s, %q, is not a sentence", o.Name, o.Doc)
			}
			for _, name := range append(o.Aliases, o.Name) {
				if seen[name] || d.Refused[name] != "" {
					t.Errorf("%s is declared twice", name)
				}
				seen[name] = true
			}
		}
	})
}

func TestLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	generated, _ := filepath.Glob(reference + "/*.md")
	for _, page := range append(pages, generated...) {
		for _, link := range regexp.MustCompile(`\]\(([\w./-]+)[#)]`).FindAllStringSubmatch(clitest.Read(t, "", page), -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), link[1])); err != nil {
				t.Errorf("%s links to %s, which is not there", page, link[1])
			}
		}
	}
}
