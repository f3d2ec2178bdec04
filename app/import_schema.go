package app

import (
	"context"

	"github.com/spf13/cobra"

	"datastash/internal/command/importer"
	"datastash/internal/command/validate"
)

// schemaFlag is an import's --schema.
type schemaFlag struct {
	location string
	contract validate.Contract
}

func (f *schemaFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.location, "schema", "", "set aside the rows that violate the Table Schema (JSON or YAML), or the saved validation reply, in this `file`")
	cmd.MarkFlagsMutuallyExclusive("schema", "type")
}

// read parses the schema, before any source is read.
func (f *schemaFlag) read(ctx context.Context, cmd *cobra.Command) (err error) {
	if cmd.Flags().Changed("schema") {
		f.contract, err = readContract(ctx, f.location)
	}
	return err
}

// configure spares the first pass the inference of types that the schema gives, or requires it for the others.
func (f *schemaFlag) configure(o *importer.Options) {
	o.Schema = f.contract.TableSchema
	if s := f.contract.TableSchema; s != nil && s.HasAllTypes() {
		o.Untyped = true
	} else if f.contract.Columns != nil {
		o.Untyped = false
	}
}

func (f *schemaFlag) apply(ctx context.Context, job *importer.Job) (err error) {
	if f.contract.TableSchema != nil {
		err = job.ApplyTableSchema(ctx, f.contract.TableSchema)
	} else if f.contract.Columns != nil {
		err = job.ApplySavedColumns(f.contract.Columns)
	}
	if err != nil && ctx.Err() != nil {
		return importer.ErrInterrupted
	}
	return err
}
