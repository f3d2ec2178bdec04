// Package rubyhost runs the code of the ruby and aggregate filters in Ruby processes.
//
// At load, a short-lived process parses the code and reports which fields and shared
// variables it may touch. While running, a pipeline has up to one process for each
// worker, which holds all its filters. Events travel as JSON data, never as code, and
// come back as lists of changes, so a field that the code leaves alone is not rewritten.
package rubyhost

import (
	"cmp"
	"embed"
	"fmt"
	"os"
	"os/exec"

	"datastash/internal/connector/subprocess"
	"datastash/plugin"
)

// executableVariable names the interpreter, if it is not ruby on PATH.
const executableVariable = "DATASTASH_RUBY"

// bootstrap evaluates the files that appendLibraries writes to standard input.
// They read the rest from DATASTASH_INPUT, whose buffer may already hold it.
const bootstrap = `abort "datastash needs Ruby 3.1 or later, not #{RUBY_VERSION}" if (RUBY_VERSION.split(".").map(&:to_i) <=> [3, 1]) < 0; ` +
	`DATASTASH_INPUT = STDIN.dup.binmode; ` +
	`DATASTASH_INPUT.gets.to_i.times { eval(DATASTASH_INPUT.read(DATASTASH_INPUT.gets.to_i).force_encoding("UTF-8"), TOPLEVEL_BINDING.dup, "datastash") }`

//go:embed lib/*.rb
var libraries embed.FS

// newCommand returns the command that runs bootstrap, with options for Ruby before it.
func newCommand(options ...string) (subprocess.Command, error) {
	name := cmp.Or(os.Getenv(executableVariable), "ruby")
	path, err := exec.LookPath(name)
	if err != nil {
		return nil, plugin.BadOption("", "this filter needs Ruby 3.1 or later, but %q was not found", name).
			WithHint("install it (apt install ruby, dnf install ruby, brew install ruby), set %s to its path, or use the Docker target ruby", executableVariable)
	}
	return append(append(subprocess.Command{path, "-EUTF-8", "--disable=did_you_mean"}, options...), "-e", bootstrap), nil
}

// appendLibraries appends the named files of lib, as bootstrap reads them.
func appendLibraries(dst []byte, names ...string) []byte {
	dst = fmt.Appendln(dst, len(names))
	for _, name := range names {
		text, _ := libraries.ReadFile("lib/" + name + ".rb") // embedded
		dst = append(fmt.Appendln(dst, len(text)), text...)
	}
	return dst
}
