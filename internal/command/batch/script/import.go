// Package script loads types of component from Starlark files.
//
// A file registers each with processor, extractor, input or output. Every
// component that is built from one runs its own instance of the file.
package script

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.starlark.net/starlark"

	"datastash/internal/base/diag"
	"datastash/internal/engine/settings"
	"datastash/internal/transform/script"
	"datastash/plugin"
)

// Import loads NAME.star for each name. It looks in the working folder, then
// in folder, then along PYTHONPATH.
func Import(names []string, folder string) (types []*plugin.Definition, err error) {
	folders := append([]string{"", folder}, filepath.SplitList(os.Getenv("PYTHONPATH"))...)
	for i, name := range names {
		if name == "batchout" || strings.HasPrefix(name, "batchout.") || slices.Contains(names[:i], name) {
			continue // Batchout's own types are built in
		}
		file, err := find(name, folders)
		if err != nil {
			return nil, err
		}
		m, err := load(file, script.DefaultMaxSteps)
		if err != nil {
			return nil, located(err)
		} else if len(m.types) == 0 {
			return nil, fmt.Errorf("%s registers no type; call processor, extractor, input or output in it", file.Name)
		}
		for i, t := range m.types {
			if slices.ContainsFunc(types, func(d *plugin.Definition) bool { return d.Kind == t.kind && d.Name == t.name }) {
				return nil, fmt.Errorf("%s: the %s %q is registered twice", file.Name, t.kind, t.name)
			}
			types = append(types, t.definition(file, i))
		}
	}
	return types, nil
}

const porting = `port it to %s, in Starlark, which is nearly Python: drop the imports, make each class a function
     that takes its options by name, and register that, as in
         def minutes(value, max_hour): ...
         processor("hhmm_to_minutes", minutes, options = {"max_hour": option(default = 24, choices = [12, 24])})
     docs/batch.md has the rest`

func find(name string, folders []string) (*diag.File, error) {
	stem := strings.TrimSuffix(strings.TrimSuffix(name, ".star"), ".py")
	if stem == name && !strings.ContainsAny(name, `/\`) {
		stem = strings.ReplaceAll(name, ".", "/")
	}
	for _, ending := range []string{".star", ".py", "/__init__.py"} {
		for _, folder := range folders {
			path := filepath.Join(folder, stem+ending)
			if _, err := os.Stat(path); err == nil && ending == ".star" {
				return settings.ReadFile(path)
			} else if err == nil {
				return nil, diag.Errorf(diag.Span{}, "%s is a Python module, which datastash cannot run", path).WithHint(porting, stem+".star")
			}
		}
	}
	return nil, fmt.Errorf("there is no %s.star here, beside the config or on PYTHONPATH", stem)
}

// located shows the script's line for each fault that has one.
func located(err error) error {
	faults := []error{err}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		faults = joined.Unwrap()
	}
	var problems diag.List
	for _, fault := range faults {
		placed, ok := errors.AsType[*script.Error](fault)
		if !ok {
			return err
		}
		problems.Add(placed.Problem())
	}
	return problems
}

// module is one instance of a file.
type module struct {
	*script.Instance
	types []*customType
	outside
}

func load(file *diag.File, maxSteps uint64) (m *module, err error) {
	m = new(module)
	given := m.outside.names()
	given["option"] = script.Func("option", newOption)
	for name, kind := range kinds {
		given[name] = script.Func(name, func(args script.Args) (starlark.Value, error) {
			t, err := newType(kind, args)
			m.types = append(m.types, t)
			return starlark.None, err
		})
	}
	m.Instance, err = script.Load(script.Script{Name: file.Name, Text: file.Text, Given: given, MaxSteps: maxSteps})
	return m, err
}
