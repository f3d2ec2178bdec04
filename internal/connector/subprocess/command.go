// Package subprocess runs the programs of plugins. A program is started
// from a list of arguments that is fixed at load, so that event text reaches it
// only on its standard input.
package subprocess

import (
	"os/exec"
	"slices"
	"strings"

	"datastash/plugin"
)

// Options is the command option, for a plugin's options to embed.
type Options struct {
	Command []string `opt:"command,required" doc:"The program and its arguments, as an array. No shell reads them, and they take no %{field}."`
}

// Command is a program that exists, and its arguments.
type Command []string

// Check finds the program. One string of plain words, as Logstash takes, is split at its spaces.
func (o Options) Check() (Command, error) {
	args := o.Command
	if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "%{") }) {
		return nil, plugin.BadOption("command", "a command cannot hold %%{field}").
			WithHint("events reach the program on its standard input only")
	}
	if len(args) == 1 {
		if _, err := exec.LookPath(args[0]); err != nil && strings.ContainsAny(args[0], "|&;<>()$`\\\"'*?[~\n") {
			return nil, plugin.BadOption("command", "no shell reads the command").
				WithHint(`write ["program", "argument", ...], or ["sh", "-c", "..."] if you need one`)
		} else if err != nil {
			args = strings.Fields(args[0])
		}
	}
	if len(args) == 0 {
		return nil, plugin.BadOption("command", "the command is empty")
	}
	if _, err := exec.LookPath(args[0]); err != nil {
		return nil, plugin.BadOption("command", "%v", err).
			WithHint("name an executable file, such as ./tool, or a program on the PATH")
	}
	return args, nil
}

// String names the program without its arguments, which may hold secrets.
func (c Command) String() string { return c[0] }
