package sql

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"datastash/event"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
	"datastash/internal/testutil/servers"
	"datastash/plugin"
)

var source = &plugin.Source{ID: "id", Name: "in.csv"}

// deliver writes the rows from first up to end, each at the offset of its number.
func deliver(o *sqldb.Output, first, end int64) error {
	c, encoder := &plugin.Chunk{Source: source, End: plugin.Mark{Offset: end}}, o.Encoder()
	for n := first; n < end; n++ {
		var e event.Event
		e.Append(event.KeyOf("n"), event.Int(n))
		if err := encoder.Encode(c, &e); err != nil {
			return err
		}
		c.Rows = append(c.Rows, plugin.Row{Offset: n})
	}
	encoder.(plugin.Sealer).Seal(c)
	return o.Write(context.Background(), &plugin.Delivery{Chunks: []*plugin.Chunk{c}})
}

func (d database) tracked() *sqldb.Output {
	o := d.open().Table(plain).Output()
	o.Track, o.Note = true, func(*plugin.Source) string { return "note" }
	return o
}

func init() {
	ctx := context.Background()

	scenarios["a second writer takes over"] = func(d database) {
		frozen, next := d.tracked(), d.tracked()
		d.must(deliver(frozen, 0, 10))
		d.must(deliver(next, 5, 20))
		if err := deliver(frozen, 10, 30); !errors.Is(err, sqldb.ErrSuperseded) {
			d.Errorf("got %v", err)
		}
		d.must(next.Complete(ctx, source))
		d.expect("SELECT count(*), count(DISTINCT n) FROM t", "20|20")
		t := d.open().Table(plain)
		if all, err := t.Sources(ctx); err != nil || len(all) != 1 || !all[0].Done || all[0].Rows != 20 || all[0].Note != "note" {
			d.Errorf("got %+v, %v", all, err)
		}

		d.query("DROP TABLE t")
		if p, err := t.Progress(ctx, source.ID); err != nil || p.End.Offset != 0 {
			d.Errorf("a dropped table has %+v, %v", p, err)
		}
		d.must(deliver(d.tracked(), 0, 10))
		d.expect("SELECT count(*) FROM t", "10")
	}

	scenarios["an idempotency key adds once"] = func(d database) {
		db := d.open()
		var repeated []bool
		for range 2 {
			a, b := d.batch(db.Table(plain), `{"n":1}`), d.batch(db.Table(plain), `{"n":1}`)
			a.IdempotencyKey, b.IdempotencyKey = "key", "key"
			d.must(db.Commit(ctx, a, b))
			repeated = append(repeated, a.Repeated, b.Repeated)
		}
		if d.expect("SELECT count(*) FROM t", "1"); fmt.Sprint(repeated) != "[false true true true]" {
			d.Errorf("repeated: %v", repeated)
		}
	}

	scenarios["a whole batch is all or nothing"] = func(d database) {
		d.query("CREATE TABLE t (n INT UNIQUE)")
		db := d.open()
		t := db.Table(plain)
		batches := []*sqldb.Batch{d.batch(t, `{"n":1}`, `{"n":"x"}`), d.batch(t, `{"n":2}`, `{"n":2}`), d.batch(t, `{"n":2}`, `{"n":3}`)}
		for i, b := range batches {
			b.Atomic, b.IdempotencyKey = true, fmt.Sprint(i)
		}
		d.must(db.Commit(ctx, batches...))
		again := d.batch(t, `{"n":4}`)
		again.IdempotencyKey = "0"
		d.must(db.Commit(ctx, again))
		d.expect("SELECT n FROM t ORDER BY n", "2", "3", "4")
		if len(batches[0].Rejections) != 1 || len(batches[1].Rejections) != 1 || batches[2].Rejections != nil {
			d.Error(batches[0].Rejections, batches[1].Rejections, batches[2].Rejections)
		}
	}

	scenarios["writers alter one table at once"] = func(d database) {
		var group sync.WaitGroup
		for w := range 4 {
			db := d.open()
			t := db.Table(plain)
			group.Go(func() {
				for i, v := range []string{"1", "2", "2.5", "3", "3.125", "4"} {
					b := d.batch(t, fmt.Sprintf(`{"v":%s,"c%d":1}`, v, (w+i)%3))
					if err := db.Commit(ctx, b); err != nil || b.Rejections != nil {
						d.Error(err, b.Rejections)
					}
				}
			})
		}
		group.Wait()
		d.expect("SELECT count(*), sum(c0), count(CASE v WHEN 3.125 THEN 1 END) FROM t", "24|8|4")
	}

	scenarios["a lost commit is neither dropped nor doubled"] = func(d database) {
		if d.server == nil {
			d.Skip("there is no connection to lose")
		}
		d.write(plain, "[]", `{"n":0}`)
		for _, arrives := range []bool{true, false} {
			db := d.openAt(d.server.LoseCommit(d, d.url, 1, arrives))
			d.must(db.Commit(ctx, d.batch(db.Table(plain), `{"n":1}`)))
		}
		d.expect("SELECT count(*) FROM t", "3")
	}

	scenarios["errors keep the password"] = func(d database) {
		if d.server == nil {
			d.Skip("there is no password")
		}
		for _, url := range []string{d.url + "x", d.url + "?sslmode=odd&timeout=odd", strings.Replace(d.url, "@", "x@", 1), strings.Replace(d.url, "@", "/x@", 1)} {
			address, err := sqldb.ParseAddress(url)
			if err == nil {
				err = sqldb.Open(address, nil).Ping(ctx)
			}
			if err == nil || strings.Contains(err.Error(), servers.Password) {
				d.Errorf("%s gave %v", url, err)
			}
		}
	}

	scenarios["a frozen writer loses its locks"] = func(d database) {
		if d.dialect != schema.Postgres {
			d.Skip("only Postgres shows the setting to others")
		}
		d.query("CREATE TABLE t (n INT, limit_was TEXT DEFAULT current_setting('idle_in_transaction_session_timeout'))")
		d.write(plain, "[]", `{"n":1}`)
		d.expect("SELECT limit_was FROM t", "15s")
	}
}

func init() {
	scenarios["tracked rows outlast a crash of the server"] = func(d database) {
		if d.server == nil {
			d.Skip("there is no server")
		}
		o := d.tracked()
		for n := range int64(6) {
			if d.must(deliver(o, 10*n, 10*n+10)); n%3 == 2 {
				d.server.Restart()
			}
		}
		d.must(o.Complete(context.Background(), source))
		d.expect("SELECT count(*), count(DISTINCT n) FROM t", "60|60")
	}
}
