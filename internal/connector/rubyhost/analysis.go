package rubyhost

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/plugin"
)

// Source is the Ruby text of one option.
type Source struct {
	Option string `json:"option"`
	Text   string `json:"text"`
	// Parameters are those of the lambda around code that runs for each event.
	Parameters string `json:"parameters,omitempty"`
	// Path is set if Text comes from a file.
	Path string `json:"-"`
}

// Usage is what code may do to its event and to shared variables. The lists hold field references.
type Usage struct {
	Reads     []string `json:"reads"`
	Templates []string `json:"templates"`
	Assigns   []string `json:"assigns"`
	// Converts are set to the number in a field, which masks nothing.
	Converts   []string `json:"converts"`
	Removes    []string `json:"removes"`
	ReadsAny   bool     `json:"reads_any"`
	AssignsAny bool     `json:"assigns_any"`
	RemovesAny bool     `json:"removes_any"`
	IsStateful bool     `json:"is_stateful"`
	// HasMutator is set if the code may change a string in place.
	HasMutator bool `json:"has_mutator"`
	// MayCallOut is false if the code only calls methods of the event and of plain values.
	MayCallOut bool `json:"may_call_out"`
	// SharesState is set if the code uses @@variables or $variables.
	SharesState bool `json:"shares_state"`
}

type sourceProblem struct {
	Option  string `json:"option"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
	Hint    string `json:"hint"`
}

// Analyze parses sources without running them. Its error points at a syntax error or a use of Java.
func Analyze(sources ...Source) (Usage, error) {
	command, err := newCommand("--disable=gems")
	if err != nil {
		return Usage{}, err
	}
	request, _ := json.Marshal(sources) // strings always encode
	var stderr bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(append(appendLibraries(nil, "analyzer"), request...)), &stderr
	var response struct {
		Usage   Usage          `json:"usage"`
		Problem *sourceProblem `json:"problem"`
	}
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &response)
	}
	if err != nil {
		return Usage{}, fmt.Errorf("%s cannot check the code: %s", command, cmp.Or(strings.TrimSpace(stderr.String()), err.Error()))
	}
	if p := response.Problem; p != nil {
		return Usage{}, p.locate(sources[slices.IndexFunc(sources, func(s Source) bool { return s.Option == p.Option })])
	}
	return response.Usage, nil
}

func (p *sourceProblem) locate(source Source) error {
	if source.Path == "" {
		return &plugin.OptionError{Option: p.Option, Message: p.Message, Hint: p.Hint, Line: p.Line, Column: p.Column}
	}
	file := &diag.File{Name: source.Path, Text: source.Text}
	return &diag.Problem{Span: diag.Span{File: file, End: len(file.Text)}.Locate(p.Line, p.Column), Message: p.Message, Hint: p.Hint}
}

// traits declares effects even for most pure code, so that an import runs it only once. Pure
// code that edits message has none, since header detection must see its result.
func (u *Usage) traits() plugin.FilterTraits {
	editsMessage := slices.ContainsFunc(parsePaths(u.Assigns), event.PathOf("message").Contains)
	return plugin.FilterTraits{
		Effects: u.MayCallOut || u.IsStateful || !editsMessage, RetainsText: u.IsStateful,
		Ordered: u.IsStateful, Stateful: u.IsStateful, SharesState: u.SharesState,
		Assigns: parsePaths(u.Assigns), Handles: parsePaths(u.Converts), Removes: parsePaths(u.Removes),
		OverwritesAny: u.AssignsAny, RemovesAny: u.RemovesAny,
	}
}

// findNeededFields returns the top-level fields that the code can observe, unless ReadsAny is set.
func (u *Usage) findNeededFields() (fields []*event.Path) {
	paths := parsePaths(slices.Concat(u.Reads, u.Removes))
	for _, path := range parsePaths(slices.Concat(u.Assigns, u.Converts)) {
		if len(path.Names()) > 1 {
			paths = append(paths, path)
		}
	}
	for _, text := range u.Templates {
		paths = append(paths, event.PathOf("@timestamp"))
		for _, placeholder := range strings.SplitAfter(text, "}") {
			if template, err := event.ParseTemplate(placeholder); err == nil { // else sprintf raises
				paths = append(paths, template.Fields()...)
			}
		}
	}
	for _, path := range paths {
		if top := event.PathOf(path.Names()[0]); !slices.ContainsFunc(fields, top.Contains) {
			fields = append(fields, top)
		}
	}
	return fields
}

func parsePaths(references []string) (paths []*event.Path) {
	for _, reference := range references {
		paths = append(paths, event.ParsePath(reference))
	}
	return paths
}
