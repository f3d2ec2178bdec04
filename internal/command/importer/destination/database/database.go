// Package database registers SQLite, Postgres and MySQL as an import destination.
package database

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"datastash/internal/command/importer/checkpoint"
	"datastash/internal/command/importer/destination"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
	"datastash/plugin"
)

func init() {
	destination.Register(destination.Kind{
		Description: "a .db file, or a postgres:// or mysql:// URL",
		Matches:     func(to string) bool { return !storage.IsURL(to) && sqldb.IsAddress(to) },
		Resumable:   true, HasTables: true,
		Check:     checkOptions,
		NewTarget: newTarget,
	})
}

func checkOptions(o *destination.Options) error {
	if !slices.Contains([]sqldb.DriftPolicy{"", sqldb.DriftAdd, sqldb.DriftIgnore, sqldb.DriftFail}, sqldb.DriftPolicy(o.OnDrift)) {
		return fmt.Errorf("--on-drift must be add, ignore or fail, not %q", o.OnDrift)
	}
	address, err := sqldb.ParseAddress(o.To)
	if o.ProgressSchema != "" && address.Dialect == schema.SQLite {
		return errors.New("--progress-schema needs Postgres or MySQL; SQLite has no schemas")
	}
	return err
}

// closingOutput closes the connection when the run ends.
type closingOutput struct {
	*sqldb.Output
	db    *sqldb.DB
	table *sqldb.Table
}

func (o closingOutput) Close() error {
	if !o.Replace {
		o.table.LogRowCounts()
	}
	return o.db.Close()
}

// Finish reports the counts of a replacement, which hold only once it is committed.
func (o closingOutput) Finish(ctx context.Context) error {
	err := o.Output.Finish(ctx)
	if err == nil && o.Replace {
		o.table.LogRowCounts()
	}
	return err
}

func newTarget(o *destination.Options, t *destination.Table) (*destination.Target, error) {
	address, err := sqldb.ParseAddress(o.To)
	if err != nil {
		return nil, err
	}
	isServer := address.Dialect != schema.SQLite
	names := schema.Names(t.Names(), o.ReservedNames()...)
	spec := sqldb.Spec{Name: t.Name, Columns: t.Schema(names), Fields: t.Fields(), Format: t.CellFormat, Audit: o.Audit}
	spec.HasOnlyCells, spec.OnDrift = t.HasOnlyCells, sqldb.DriftPolicy(o.OnDrift)
	spec.ProgressSchema, spec.MayRepeat, spec.IsRefresh = o.ProgressSchema, o.Again, o.Mode == destination.Replace
	if schemaName, name, isQualified := strings.Cut(t.Name, "."); isQualified && isServer {
		spec.Schema, spec.Name = schemaName, name
	}
	for _, column := range t.Columns {
		spec.Stats = append(spec.Stats, column.Stats)
	}
	for rank := range o.Key {
		for i, column := range t.Columns {
			if column.KeyRank == rank+1 {
				spec.Key = append(spec.Key, names[i])
			}
		}
	}
	db := sqldb.Open(address, nil)
	db.StopTimeout = time.Second // The next run reads the uncommitted rows again.
	table := db.Table(spec)
	output := table.Output()
	output.StreamCopy = t.CanRewind
	output.Replace = spec.IsRefresh
	target := &destination.Target{
		ParsesCells: true, FillsAudit: true,
		Output:      closingOutput{output, db, table},
		NewForecast: table.NewForecast,
		GetReport: func() destination.Report {
			return destination.Report{Changes: table.ListChanges(), RowCounts: table.GetRowCounts()}
		},
		NewHistory: func(env *plugin.Env, _ bool) checkpoint.History {
			table.Log = env.Log
			return checkpoint.NewTableHistory(table, output)
		},
	}
	if isServer && t.HasOnlyCells {
		// Workers encode cells faster than a server takes them. With all cores, they would delay each response.
		target.SpareCores = 1
	}
	return target, nil
}
