package app

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"datastash/internal/base/diag"
	"datastash/internal/command/importer/transform"
	"datastash/internal/storage"
)

func (f *importFlags) registerTransforms(cmd *cobra.Command) {
	flags, o := cmd.Flags(), &f.options.Transforms
	flags.StringVar(&f.filterFile, "filter", "", "run the filter section of the Logstash config in `FILE`")
	flags.BoolVar(&o.Trim, "trim", false, "remove the white space around every text")
	flags.StringArrayVar(&o.Lowercase, "lowercase", nil, "write `COLUMNS` in lower case")
	flags.StringArrayVar(&o.ASCII, "ascii", nil, "transliterate `COLUMNS` to ASCII")
	flags.StringVar(&o.Where, "where", "", "keep the rows that meet a `CONDITION`, such as '[amount] > 100'")
	flags.StringArrayVar(&o.Dedupe, "dedupe", nil, "keep the first row with the same values in `COLUMNS`")
	flags.StringArrayVar(&o.Mask, "mask", nil, "replace `COLUMNS` by their HMAC-SHA256 under $"+transform.MaskKeyVariable)
	flags.StringArrayVar(&o.Set, "set", nil, "add or replace a column, as `NAME=TEMPLATE` with %{column}")
	flags.StringArrayVar(&o.Select, "select", nil, "keep only `COLUMNS`, in this order")
}

// prepareTransforms reads the file of --filter, and checks the transforms.
func (f *importFlags) prepareTransforms(ctx context.Context) error {
	o := &f.options.Transforms
	f.options.DropsColumns, f.options.CheckUnrepeatable = len(f.columns.drops) > 0, f.checkUnrepeatable
	if f.filterFile != "" {
		file, err := storage.Open(ctx, f.filterFile, storage.Options{})
		if err != nil {
			return err
		}
		defer file.Close()
		text, err := io.ReadAll(file.Text(nil))
		if err != nil {
			return err
		}
		o.Filter, o.FilterName = string(text), file.Name
	}
	if err := o.Prepare(); err != nil {
		return usageError{err}
	}
	return nil
}

// checkUnrepeatable is importer.Options.CheckUnrepeatable.
func (f *importFlags) checkUnrepeatable(filterName string, hasEffects bool) error {
	switch {
	case f.shards.server.URL != "":
		return usageError{&diag.Problem{
			Message: "the " + filterName + " filter has side effects or state, so it must run once on each row, and workers would run it again",
			Hint:    "import without --nats, or import into a file first and give that to the workers",
		}}
	case hasEffects && f.isDryRun && f.options.Limit == 0:
		return usageError{errors.New("the " + filterName + " filter has side effects, which --dry-run cannot prevent; add --limit N to try it on N rows")}
	}
	return nil
}
