// Package filtertest runs the test files of logstash-filter-verifier against the
// filters of a config. It builds none of the config's inputs and outputs.
package filtertest

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/config/options"
	"datastash/internal/config/yaml"
	"datastash/internal/engine/settings"
)

// Suite is one test file. Its cases share the state of the filters.
type Suite struct {
	Name            string
	codec           string
	inputID         string
	exportsMetadata bool
	ignored         []*event.Path
	cases           []testCase
}

type testCase struct {
	description string
	lines       []string
	// fields has the suite's, and then the case's own.
	fields   []event.Field
	expected []event.Value
}

// ReadSuites reads the files at paths, and the JSON and YAML files of each directory among them.
func ReadSuites(paths []string) (suites []*Suite, err error) {
	for _, path := range paths {
		names := []string{path}
		if entries, err := os.ReadDir(path); err == nil {
			names = nil
			for _, entry := range entries {
				if !entry.IsDir() && slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(entry.Name()))) {
					names = append(names, filepath.Join(path, entry.Name()))
				}
			}
		}
		if names == nil {
			return nil, fmt.Errorf("the directory %s has no .json, .yaml or .yml file", path)
		}
		for _, name := range names {
			suite, err := readSuite(name)
			if err != nil {
				return nil, err
			}
			suites = append(suites, suite)
		}
	}
	return suites, nil
}

func readSuite(name string) (*Suite, error) {
	file, err := settings.ReadFile(name)
	if err != nil {
		return nil, err
	}
	root, err := parseFile(file)
	if err != nil {
		return nil, err
	}
	var d decoder
	suite := d.decodeSuite(root)
	if suite.Name = file.Name; d.err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, d.err)
	}
	return suite, nil
}

func parseFile(file *diag.File) (event.Value, error) {
	if strings.EqualFold(filepath.Ext(file.Name), ".json") {
		root, err := new(event.Batch).ParseJSON(file.Text)
		if syntax, ok := errors.AsType[*event.JSONError](err); ok {
			return root, diag.Errorf(diag.Span{File: file, Start: syntax.Offset, End: syntax.Offset}, "invalid JSON: expected %s", syntax.Want)
		}
		return root, err
	}
	var problems diag.List
	tree, _ := yaml.Read(file, &problems)
	return options.Literal(yaml.Typed(tree)), problems.Err()
}

// decoder keeps the first error in a file's structure.
type decoder struct{ err error }

func (d *decoder) failf(format string, args ...any) {
	if d.err == nil {
		d.err = fmt.Errorf(format, args...)
	}
}

// requireKind returns v, which must be null or of the kind.
func (d *decoder) requireKind(location string, v event.Value, kind event.Kind) event.Value {
	if !v.IsNull() && v.Kind() != kind {
		d.failf("%s must be %s, not %s", location, kind, v.Kind())
		return event.Null()
	}
	return v
}

// decodeObject returns a function that gives the value of a key, which must be null or of the kind.
func (d *decoder) decodeObject(prefix string, v event.Value, known ...string) func(string, event.Kind) event.Value {
	object := event.Object{Fields: v.Fields()}
	for _, f := range object.Fields {
		if name := f.Key.String(); !slices.Contains(known, name) {
			d.failf("unknown key %s%s; the keys are %s", prefix, name, strings.Join(known, ", "))
		}
	}
	return func(key string, kind event.Kind) event.Value {
		return d.requireKind(prefix+key, object.GetAt(0, event.KeyOf(key)), kind)
	}
}

func (d *decoder) decodeSuite(root event.Value) *Suite {
	get := d.decodeObject("", d.requireKind("the file", root, event.KindObject),
		"codec", "description", "expected", "export_metadata", "export_outputs", "fields", "ignore", "input", "input_plugin", "testcases")
	suite := &Suite{
		codec: get("codec", event.KindString).String(), inputID: get("input_plugin", event.KindString).String(),
		exportsMetadata: get("export_metadata", event.KindBool).Bool(), ignored: []*event.Path{event.PathOf("@version")},
	}
	if get("export_outputs", event.KindBool).Bool() {
		d.failf("export_outputs is not supported, since only the filters run; remove it and the field _lfv_out_passed")
	}
	for _, name := range get("ignore", event.KindArray).Array() {
		suite.ignored = append(suite.ignored, event.ParsePath(name.String()))
	}
	if len(get("input", event.KindArray).Array())+len(get("expected", event.KindArray).Array()) > 0 {
		suite.cases = append(suite.cases, d.decodeCase("", get, nil))
	}
	for i, v := range get("testcases", event.KindArray).Array() {
		location := fmt.Sprintf("testcases[%d]", i)
		getOwn := d.decodeObject(location+".", d.requireKind(location, v, event.KindObject), "description", "expected", "fields", "input")
		suite.cases = append(suite.cases, d.decodeCase(location+".", getOwn, get("fields", event.KindObject).Fields()))
	}
	if suite.cases == nil {
		d.failf("the file has no testcases")
	}
	return suite
}

func (d *decoder) decodeCase(prefix string, get func(string, event.Kind) event.Value, inherited []event.Field) testCase {
	c := testCase{description: get("description", event.KindString).String(), fields: slices.Concat(inherited, get("fields", event.KindObject).Fields())}
	for i, line := range get("input", event.KindArray).Array() {
		if line.Kind() >= event.KindArray {
			d.failf("%sinput[%d] must be text, not %s; put quotes around the line", prefix, i, line.Kind())
		}
		c.lines = append(c.lines, strings.TrimSuffix(line.String(), "\n"))
	}
	for i, v := range get("expected", event.KindArray).Array() {
		c.expected = append(c.expected, expandReferences(d.requireKind(fmt.Sprintf("%sexpected[%d]", prefix, i), v, event.KindObject).Fields()))
	}
	return c
}

// expandReferences returns a hash of fields in which each key such as [a][b] is nested. A later field replaces an earlier one.
func expandReferences(fields []event.Field) event.Value {
	root := new(event.Object)
	for _, f := range fields {
		parent, names := root, event.ParsePath(f.Key.String()).Names()
		for _, name := range names[:len(names)-1] {
			key := event.KeyOf(name)
			if parent.GetAt(0, key).Object() == nil {
				parent.Put(key, event.Hash(new(event.Object)))
			}
			parent = parent.Lookup(key).Object()
		}
		parent.Put(event.KeyOf(names[len(names)-1]), f.Value.Detach())
	}
	return event.Hash(root)
}
