package sql

import (
	"datastash/internal/testutil/clitest"
)

func init() {
	scenarios["a Table Schema gives the types"] = func(d database) {
		dir := d.TempDir()
		clitest.Write(d, dir, "schema.yaml", `fields:
- {name: id, type: integer}
- {name: amount, type: number, decimalChar: ","}
- {name: day, type: date, format: "%d/%m/%Y"}
- {name: stamp, type: datetime}
- {name: code, type: string}
- {name: tags, type: array}
primaryKey: id`)
		clitest.Write(d, dir, "t.csv", "id;amount;day;stamp;code;tags\n1;1,25;01/02/2024;2024-01-31T10:00:00;NA;[1]\n2;3;;;20;\n2;4;;;30;\n")
		for range 2 {
			if run := clitest.Run(d, dir, "", "import", "t.csv", "--schema", "schema.yaml", "--to", d.url); run.Status != 3 {
				d.Fatalf("%+v", run)
			}
		}
		d.expect("SELECT count(*) FROM t", "2")
		d.expect("SELECT code FROM t WHERE amount = 1.25 AND day = '2024-02-01' AND stamp > '2024-01-31' AND tags IS NOT NULL", "NA")
	}
}
