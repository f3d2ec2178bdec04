package app

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"datastash/internal/base/version"
)

func init() {
	commands = append(commands, func() *cobra.Command {
		return &cobra.Command{
			Use: "version", Short: "Print the version", Example: "  datastash version", Args: cobra.NoArgs,
			RunE: func(cmd *cobra.Command, _ []string) error {
				_, err := fmt.Fprintf(cmd.OutOrStdout(), "datastash %s (%s, %s/%s)\n", version.Number, runtime.Version(), runtime.GOOS, runtime.GOARCH)
				return err
			},
		}
	})
}
