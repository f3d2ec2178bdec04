package app

import (
	"strings"

	"github.com/spf13/cobra"

	"datastash/internal/config/options"
	"datastash/internal/format"
	"datastash/internal/format/schema"
)

// addTableFlags adds the flags that override what is detected in a table file.
func addTableFlags(cmd *cobra.Command, o *format.Options) {
	flags := cmd.Flags()
	flags.StringVar(&o.Format, "format", "", "read the files as `csv`, jsonl, json, parquet, xlsx or xml (default detected)")
	flags.StringVar(&o.Records, "records", "", "`path` of the rows in JSON or XML, such as data.orders; . makes the document one row (default detected)")
	flags.BoolVar(&o.Flatten, "flatten", false, "give each nested key a column of its own, such as buyer_name")
	flags.StringVar(&o.Widths, "widths", "", "read fixed-width text whose columns have these numbers of characters, as `N,N`")
	flags.StringVar(&o.Sheet, "sheet", "", "`name` or number of a workbook's sheet (default the first that is visible, not empty and no cover sheet)")
	flags.StringVar(&o.Encoding, "encoding", "", "character set, such as windows-1252 (default UTF-8, or as a byte order mark says)")
	flags.Func("date-format", "how dates are written, as `[COLUMN=]FORMAT`, such as dd/MM/yyyy; may be repeated (default ISO 8601)", func(text string) error {
		if o.DateFormat != "" {
			o.DateFormat += schema.DateFormatSeparator
		}
		o.DateFormat += text
		return nil
	})
	flags.StringVar(&o.Decimal, "decimal", "", "decimal `mark`: . or , (default detected)")
	flags.Func("delimiter", "`text` between fields; \\t or tab is a tab (default detected)", func(text string) error {
		if strings.EqualFold(text, "tab") {
			text = "\t"
		}
		return (*options.Delimiter)(&o.Delimiter).UnmarshalText([]byte(text))
	})
	flags.Func("quote", "quote `character`, or '' for none (default detected)", func(text string) error {
		o.Quote = &text
		return nil
	})
	flags.Func("escape", "escape `character`: \\, or '' for doubled quotes (default detected)", func(text string) error {
		o.Escape = &text
		return nil
	})
	skip := flags.Int("skip", 0, "`lines` above the table (default detected)")
	header := flags.Bool("header", false, "the first row, and no other, holds the names (default detected)")
	noHeader := flags.Bool("no-header", false, "the first row is data")
	cmd.MarkFlagsMutuallyExclusive("header", "no-header")
	cmd.PreRun = func(*cobra.Command, []string) {
		if flags.Changed("skip") {
			o.Skip = skip
		}
		if *header || *noHeader || flags.Changed("header") {
			o.Header = header
		}
	}
}
