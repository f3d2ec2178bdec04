package app

import (
	"github.com/spf13/cobra"

	"datastash/internal/command/importer/destination"
)

// addDatabaseFlags adds the import flags about an existing table.
func addDatabaseFlags(cmd *cobra.Command, d *destination.Options) {
	flags := cmd.Flags()
	flags.StringVar(&d.OnDrift, "on-drift", "", "whether a new column is added or left out, or a new or missing one stops the import: `add|ignore|fail` (default add)")
	flags.StringVar(&d.ProgressSchema, "progress-schema", "", "keep the table _datastash_progress in this Postgres `schema` or MySQL database")
}
