package sql

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"
	"testing"

	"datastash/event"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
)

// SQLite takes a large batch by another way than a small one.
func TestLargeBatchesAreStoredAsSmallOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	makers := map[string]func() event.Value{
		"INTEGER": func() event.Value { return event.Int(int64(random.Uint64()) >> random.IntN(64)) },
		"REAL":    func() event.Value { return event.Float(float64(random.IntN(1e6)-5e5) / 4) },
		"TEXT":    func() event.Value { return event.String(strings.Repeat("é7", random.IntN(1+4000>>random.IntN(60)))) },
		"BOOLEAN": func() event.Value { return event.Bool(random.IntN(2) == 0) },
		"DATE":    func() event.Value { return event.String("2024-02-29") },
	}
	all := []string{"INTEGER", "REAL", "TEXT", "BOOLEAN", "DATE"}
	for _, c := range []struct {
		name, before, after string
		types               []string
		width, rows         int
	}{
		{name: "every type", types: all, width: 5, rows: 20_000},
		{name: "wide", types: all[3:], width: 200, rows: 200},
		{name: "tiny values", types: all[3:4], width: 126, rows: 175},
		{name: "UTF-16", before: "PRAGMA encoding = 'UTF-16'; ", types: all, width: 5, rows: 3000},
		{name: "refusals", after: "; CREATE UNIQUE INDEX i@ ON @ (c0)", types: all, width: 5, rows: 3000},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := database{t, schema.SQLite, filepath.Join(t.TempDir(), "test.db"), nil}
			var definitions, shown []string
			for i := range c.width {
				definitions = append(definitions, fmt.Sprintf("c%d %s", i, c.types[i%len(c.types)]))
				shown = append(shown, fmt.Sprintf("quote(c%d)", i))
			}
			create := "CREATE TABLE @ (" + strings.Join(definitions, ",") + ")" + c.after
			d.query(c.before + strings.ReplaceAll(create, "@", "large") + "; " + strings.ReplaceAll(create, "@", "small"))
			db := d.open()
			large, small := db.Table(sqldb.Spec{Name: "large"}).NewBatch(), db.Table(sqldb.Spec{Name: "small"})
			var pieces []*sqldb.Batch
			for n := range c.rows {
				row := make([]event.Field, c.width)
				for i := range row {
					if row[i].Key = event.KeyOf(fmt.Sprint("c", i)); random.IntN(50) > 0 {
						row[i].Value = makers[c.types[i%len(c.types)]]()
					}
				}
				if n%(1+500/c.width) == 0 {
					pieces = append(pieces, small.NewBatch())
				}
				large.Add(row)
				pieces[len(pieces)-1].Add(row)
			}
			d.must(db.Commit(context.Background(), large))
			for _, b := range pieces {
				d.must(db.Commit(context.Background(), b))
			}
			d.must(db.Close())
			list := "SELECT " + strings.Join(shown, ",") + " FROM "
			if got := d.query(list + "large ORDER BY rowid"); got != d.query(list+"small ORDER BY rowid") || strings.Count(got, "\n")+1+len(large.Rejections) != c.rows {
				t.Error("the tables differ")
			}
			d.expect("PRAGMA integrity_check", "ok")
			d.expect("PRAGMA journal_mode", "delete")
		})
	}
}
