package app

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// flagGroup is one topic of a command's help. names has spaces between the flags.
type flagGroup struct{ title, names string }

// switchSuffix is what pflag writes after a flag without a value.
const switchSuffix = "[=true|false]"

// groupFlags makes the help of cmd list its flags by topic. The group without names gets all the others.
func groupFlags(cmd *cobra.Command, groups ...flagGroup) {
	cmd.SetUsageFunc(func(cmd *cobra.Command) error {
		var listed []string
		for _, group := range groups {
			listed = append(listed, strings.Fields(group.names)...)
		}
		text := fmt.Sprintf("Usage:\n  %s\n\nExamples:\n%s\n", cmd.UseLine(), cmd.Example)
		for _, group := range groups {
			names := strings.Fields(group.names)
			cmd.Flags().VisitAll(func(flag *pflag.Flag) {
				if group.names == "" && !slices.Contains(listed, flag.Name) {
					names = append(names, flag.Name)
				}
			})
			set := &pflag.FlagSet{} // unsorted
			for _, name := range names {
				set.AddFlag(cmd.Flags().Lookup(name))
			}
			text += fmt.Sprintf("\n%s:\n%s", group.title, strings.ReplaceAll(set.FlagUsages(), switchSuffix, strings.Repeat(" ", len(switchSuffix))))
		}
		_, err := fmt.Fprint(cmd.OutOrStderr(), text)
		return err
	})
}

// singleValue is a flag that refuses a second value.
type singleValue struct {
	pflag.Value
	isSet bool
}

func (v *singleValue) Set(text string) error {
	if v.isSet {
		return errors.New("the flag takes one value, and has one already")
	}
	v.isSet = true
	return v.Value.Set(text)
}

// refuseSecondValues makes each flag of cmd refuse a second value, unless it is a list, a switch or one of repeatable.
func refuseSecondValues(cmd *cobra.Command, repeatable ...string) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, isList := flag.Value.(pflag.SliceValue); !isList && flag.NoOptDefVal == "" && !slices.Contains(repeatable, flag.Name) {
			flag.Value = &singleValue{Value: flag.Value}
		}
	})
}
