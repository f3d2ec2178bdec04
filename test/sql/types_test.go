package sql

import (
	"context"
	"fmt"
	"strings"

	"datastash/event"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
)

var plain = sqldb.Spec{Name: "t"}

func init() {
	scenarios["values come back unchanged"] = func(d database) {
		d.write(plain, "[]",
			`{"Id":1,"n":-9223372036854775808,"price":-12345.6789,"long":0.12345678901234567890123,"ok":true,"day":"0001-01-01","at":"2024-01-31 10:00:00.123456","note":"007"}`,
			`{"Id":2,"price":0.0001,"ok":false,"at":"1969-12-31 23:59:59.999999","note":"é😀\\N'); --","more":{"a":[1]},"never":null}`)
		d.expect(`SELECT n, price, "long", note, more FROM t WHERE ok AND day = '0001-01-01' AND at = '2024-01-31 10:00:00.123456'`,
			"-9223372036854775808|-12345.6789|0.12345678901234567890123|007|NULL")
		d.expect(`SELECT n, price, note, more FROM t WHERE NOT ok AND at = '1969-12-31 23:59:59.999999'`, `NULL|0.0001|é😀\N'); --|{"a":[1]}`)
	}

	scenarios["columns are added and widened"] = func(d database) {
		d.write(plain, "[]", `{"id":1,"n":500,"big":9007199254740993,"at":"2024-01-31","code":7,"f":0.30000000000000004}`)
		d.query("CREATE INDEX by_n ON t (id)")
		d.write(plain, "[1 2]", `{"id":2,"n":0.25,"big":0.5,"at":"2024-02-01 10:30:00","NEW":"y"}`, `{"code":"007"}`, `{"f":"x"}`)
		d.write(plain, "[]", `{"id":3,"n":0.125,"new":"`+strings.Repeat("z", 70_000)+`"}`)
		d.expect(`SELECT id, code, f, length("new") FROM t WHERE n IN (500, 0.25, 0.125) ORDER BY id`, "1|7|0.30000000000000004|NULL", "2|NULL|NULL|1", "3|NULL|NULL|70000")
		d.expect("SELECT id FROM t WHERE big = 9007199254740993 AND big <> 9007199254740992 OR at = '2024-02-01 10:30:00' ORDER BY id", "1", "2")
		if d.dialect == schema.SQLite {
			d.expect("SELECT group_concat(type, ' ') FROM pragma_table_info('t')", "INTEGER REAL NUMERIC TIMESTAMP INTEGER REAL TEXT")
			d.expect("SELECT name FROM pragma_index_list('t')", "by_n")
		}
	}

	scenarios["a column of numbers never becomes text"] = func(d database) {
		d.write(plain, "[]", `{"n":1}`)
		d.write(plain, "[0 1]", `{"n":"x"}`, `{"n":"007"}`, `{"n":"2"}`, `{"n":2.5}`)
		d.expect("SELECT count(*) FROM t WHERE n IN (1, 2, 2.5)", "3")
	}

	scenarios["the user's table is never bent"] = func(d database) {
		if d.dialect == schema.SQLite {
			d.query("CREATE TABLE t (id INTEGER, n INTEGER, f REAL, d DATE, at TEXT DEFAULT 'now')")
			d.write(plain, "[1 2 3 4]", `{"id":1,"n":5.0}`, `{"n":1.5}`, `{"n":"007"}`, `{"f":9007199254740993}`, `{"d":"2024-01-31 10:00"}`, `{"id":2,"at":null}`)
			d.expect("SELECT id, n, at FROM t", "1|5|now", "2|NULL|NULL")
			return
		}
		d.query("CREATE TABLE t (id INT, n SMALLINT, p DECIMAL(4,2), f FLOAT4, s VARCHAR(3), d DATE, at TIMESTAMP(0) NULL, clock TIME(0), b BOOLEAN, made INT DEFAULT 9)")
		d.write(plain, "[1 2 3 4 5 6 7 8 9 10 11 12]",
			`{"id":1,"n":"5.0","p":1.500,"f":0.1,"s":"éé","d":"2024-01-31","at":"2024-01-31T10:00:00+01:00","clock":"10:00:00","b":1}`,
			`{"n":1.5}`, `{"n":32768}`, `{"n":"007"}`, `{"p":1.005}`, `{"p":100}`, `{"f":16777217}`, `{"s":"abcd"}`, `{"s":"abc "}`,
			`{"d":"2024-01-31 10:00"}`, `{"at":"2024-01-31 10:00:00.5"}`, `{"clock":"10:00:00.5"}`, `{"clock":"noon\tor\nso"}`, `{"id":2,"made":null}`)
		d.write(plain, "[]", `{"id":3,"n":-32768,"p":-0.05,"f":0.1,"at":"2024-01-31T10:00:00+01:00"}`)
		d.expect("SELECT id, n, p, f, s, d, at, made FROM t ORDER BY id",
			"1|5|1.50|0.1|éé|2024-01-31|2024-01-31 09:00:00|9", "2|NULL|NULL|NULL|NULL|NULL|NULL|NULL", "3|-32768|-0.05|0.1|NULL|NULL|2024-01-31 09:00:00|9")
	}

	scenarios["one bad row does not fail its batch"] = func(d database) {
		d.query("CREATE TABLE t (id INT NOT NULL UNIQUE CHECK (id <> 500))")
		var rows []string
		for i := range 1000 {
			rows = append(rows, fmt.Sprintf(`{"id":%d}`, i%998))
		}
		d.write(plain, "[500 998 999 1000]", append(rows, `{"id":null}`)...)
		d.expect("SELECT count(*) FROM t", "997")
	}

	scenarios["names stay names"] = func(d database) {
		const name = "a\"b`; DROP TABLE x?"
		d.write(sqldb.Spec{Name: name}, "[]", `{"Total":1,"total":2,"%":3,"select":4,"@timestamp":5,"timestamp":6}`)
		d.write(sqldb.Spec{Name: name}, "[]", `{"total":2,"Total":1,"%":3,"SELECT":4,"timestamp":6,"@timestamp":5}`)
		d.expect("SELECT DISTINCT * FROM "+schema.Postgres.Quote(name), "2|3|4|5|6|1")
	}

	scenarios["the last row of a key wins"] = func(d database) {
		spec := sqldb.Spec{Name: "t", Key: []string{"K", "n"}}
		d.write(spec, "[3 4]", `{"K":"a","n":1,"v":1,"w":1}`, `{"K":"A","n":1,"v":2,"w":2}`, `{"K":"a","n":1,"v":3,"w":3}`, `{"K":"a"}`, `{"K":null,"n":1}`)
		d.write(spec, "[]", `{"K":"A","n":1,"v":null}`, `{"K":"a ","n":1}`, `{"K":"a ","n":1}`)
		d.expect("SELECT k, v, w FROM t ORDER BY coalesce(w, 0)", "a |NULL|NULL", "A|NULL|2", "a|3|3")
	}

	scenarios["a key can come later"] = func(d database) {
		d.write(plain, "[]", `{"k":"a","v":1}`, `{"k":"A","v":1}`)
		d.write(sqldb.Spec{Name: "t", Key: []string{"k"}}, "[]", `{"k":"a","v":2}`)
		d.expect("SELECT k, v FROM t ORDER BY v", "A|1", "a|2")
		d.write(plain, "[]", `{"k":"b","v":2}`)
		if err := d.open().Table(sqldb.Spec{Name: "t", Key: []string{"v"}}).Prepare(context.Background()); !strings.Contains(fmt.Sprint(err), "share one") {
			d.Errorf("got %v", err)
		}
	}

	scenarios["an upsert leaves other keys alone"] = func(d database) {
		d.query("CREATE TABLE t (id INT PRIMARY KEY, mail VARCHAR(9) UNIQUE, v INT)")
		d.write(sqldb.Spec{Name: "t", Key: []string{"id"}}, "[1]", `{"id":1,"mail":"a","v":1}`, `{"id":2,"mail":"a","v":2}`, `{"id":1,"mail":"a","v":3}`)
		d.expect("SELECT * FROM t", "1|a|3")
	}

	scenarios["a fixed table needs no ledger"] = func(d database) {
		d.query("CREATE TABLE t (k INT, v INT)")
		spec := sqldb.Spec{Name: "t", Fixed: true}
		d.write(spec, "[1]", `{"k":1,"v":1}`, `{"other":1}`)
		if spec.Key = []string{"k"}; d.dialect == schema.Postgres {
			d.write(spec, "[]", `{"k":2,"v":1}`, `{"k":1,"v":2}`, `{"k":2,"v":3}`, `{"k":2}`)
			d.expect("SELECT * FROM t ORDER BY k", "1|2", "2|3")
			d.expect("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", "t")
		}
	}

	scenarios["told columns parse their text"] = func(d database) {
		format, err := schema.NewFormat("dd.MM.yyyy", true)
		d.must(err)
		load := func(refusals int, rows ...[3]string) {
			spec := sqldb.Spec{Name: "t", Fields: []string{"Nr.", "Preis", "Tag"}, Format: &format, Stats: make([]schema.Stats, 3), Audit: true}
			for i, name := range schema.Names(spec.Fields) {
				for _, row := range rows {
					spec.Stats[i].Add(row[i], &format)
				}
				spec.Columns = append(spec.Columns, spec.Stats[i].Column(name))
			}
			db := d.open()
			b := db.Table(spec).NewBatch()
			b.Origin = "in.csv"
			for _, row := range rows {
				var o event.Object
				for i, cell := range row {
					o.Append(event.KeyOf(spec.Fields[i]), event.String(cell))
				}
				b.Add(o.Fields)
			}
			if d.must(db.Commit(context.Background(), b)); len(b.Rejections) != refusals {
				d.Errorf("refused %v", b.Rejections)
			}
		}
		load(0, [3]string{"1", "1.234,50", "01.02.2024"}, [3]string{"2", "", " "})
		load(1, [3]string{"3", "sold out", ""}, [3]string{"4", "0,125", ""}, [3]string{"5", "2", ""})
		d.expect("SELECT nr FROM t WHERE preis = 1234.5 AND tag = '2024-02-01' OR preis = 0.125 OR preis IS NULL ORDER BY nr", "1", "2", "4")
		d.expect("SELECT count(DISTINCT ob_transaction_id), count(ob_processed_at), count(ob_modified_date), max(ob_file_name) FROM t", "4|4|4|in.csv")
	}
}
