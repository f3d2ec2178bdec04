package app

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"datastash/internal/base/diag"
	"datastash/internal/command/plugindoc"
	"datastash/plugin"
)

func init() { commands = append(commands, pluginsCommand) }

func pluginsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "plugins [KIND] [NAME]",
		Short: "List the plugins, or show the options of one",
		Long: `List the plugins, or show the options of one.

KIND is input, filter, output or codec. Alone, it also shows the options that
all plugins of that kind have.`,
		Example: `  datastash plugins
  datastash plugins mutate
  datastash plugins output csv`,
		Args: cobra.MaximumNArgs(2),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if kinds, rest := cutKind(args); len(rest) == 0 {
				return pluginNames(kinds), cobra.ShellCompDirectiveNoFileComp
			}
			return nil, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			parts, err := describePlugins(cutKind(args))
			if err == nil {
				_, err = fmt.Fprint(cmd.OutOrStdout(), strings.Join(parts, "\n"))
			}
			return err
		},
	}
}

// cutKind takes a leading kind off the arguments. Without one, all kinds are meant.
func cutKind(args []string) ([]plugin.Kind, []string) {
	if len(args) > 0 {
		if kind := plugin.Kind(strings.TrimSuffix(args[0], "s")); slices.Contains(plugindoc.Kinds, kind) {
			return []plugin.Kind{kind}, args[1:]
		}
	}
	return plugindoc.Kinds, args
}

func describePlugins(kinds []plugin.Kind, names []string) (parts []string, err error) {
	if len(names) > 1 {
		return nil, usagef("%q is not input, filter, output or codec", names[0])
	}
	for _, kind := range kinds {
		if len(names) == 0 {
			parts = append(parts, plugindoc.List(kind))
		} else if d := plugin.Lookup(kind, names[0]); d != nil {
			parts = append(parts, plugindoc.Text(d))
		}
	}
	what := "plugin"
	if len(kinds) == 1 {
		what = string(kinds[0])
	}
	switch {
	case parts == nil:
		return nil, diag.Errorf(diag.Span{}, "datastash has no %s called %q", what, names[0]).
			WithHint("`datastash plugins` lists them all").Suggest(names[0], pluginNames(kinds))
	case len(names) > 0:
		return parts, nil
	case len(kinds) == 1:
		return append(parts, plugindoc.Common(kinds[0])), nil
	}
	return append(parts, "`datastash plugins NAME` shows a plugin's options.\n"), nil
}

func pluginNames(kinds []plugin.Kind) (names []string) {
	for _, kind := range kinds {
		for _, d := range plugin.All(kind) {
			names = append(names, d.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
