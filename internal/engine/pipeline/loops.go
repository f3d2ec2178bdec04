package pipeline

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"datastash/internal/base/diag"
	"datastash/internal/storage/state"
)

const loopHint = "write to another folder, or add the file to the input's exclude"

// checkLoops rejects a plan that would read what it writes, or mix rejects with its output.
func (p *Plan) checkLoops() {
	for _, o := range p.outputs {
		if rejects, _ := filepath.Abs(p.Rejects); p.Rejects != "" && o.traits.Path == rejects {
			p.problems.Add(diag.Errorf(o.block.NameSpan, "this output writes %s, where raw rows are to be set aside", p.Rejects).
				WithHint("give --rejects another file"))
		}
	}
	for _, in := range p.inputs {
		if in.traits.Reads == nil {
			continue
		}
		for _, o := range p.outputs {
			path := o.traits.Path
			if o.traits.WritesStdout {
				path = resolveLinks("/dev/stdout")
			}
			if path != "" && in.reads(path) {
				p.problems.Add(diag.Errorf(o.block.NameSpan, "this output writes %s", in.describeLoop(path)).WithHint(loopHint))
			}
		}
		if rejects := p.rejectsFile(true).Path; in.reads(rejects) {
			p.problems.Add(diag.Errorf(in.block.NameSpan, "this input reads %s, where rows are to be set aside", rejects).
				WithHint("give --rejects another file"))
		}
	}
}

// checkAppends is checkLoops for the paths that came from the data.
func (p *Plan) checkAppends(appends []state.Append) error {
	for _, in := range p.inputs {
		for _, a := range appends {
			if in.traits.Reads != nil && in.traits.Reads(a.File.Path) {
				return &diag.Problem{Message: "a row is to be written to " + in.describeLoop(a.File.Path), Hint: loopHint}
			}
		}
	}
	return nil
}

func (in *input) describeLoop(path string) string {
	return fmt.Sprintf("%s, which the %s input reads (%s), so rows would go round for ever", path, in.name, strings.Join(in.traits.Paths, ", "))
}

// reads reports whether the input would read a file, by this path or through links.
func (in *input) reads(path string) bool {
	path, _ = filepath.Abs(path) // it fails only if the input's paths did
	for _, pattern := range in.traits.Paths {
		base, _ := doublestar.SplitPattern(filepath.ToSlash(pattern))
		below, err := filepath.Rel(resolveLinks(base), resolveLinks(path))
		if err == nil && in.traits.Reads(filepath.Join(base, below)) {
			return true
		}
	}
	return in.traits.Reads(path)
}

// resolveLinks follows the links in as much of a path as exists.
func resolveLinks(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	} else if dir := filepath.Dir(path); dir != path {
		return filepath.Join(resolveLinks(dir), filepath.Base(path))
	}
	return path
}
