package sql

import (
	"fmt"

	"datastash/internal/testutil/clitest"
)

func init() {
	scenarios["jdbc_streaming binds numbers, text and null"] = func(d database) {
		d.query("CREATE TABLE customers (id integer, name text, since timestamp NULL)")
		d.query("INSERT INTO customers VALUES (1, 'Ann', '2024-02-03 04:05:06'), (2, 'O''Neil', NULL)")
		result := clitest.Run(d, d.TempDir(), `{"id":1}`+"\n"+`{"id":"2"}`+"\n"+`{"name":"O'Neil"}`+"\n{}\n", "-e", fmt.Sprintf(`input { stdin { codec => json_lines } }
			filter {
				jdbc_streaming { jdbc_connection_string => %q target => "rows" parameters => { "id" => "id" "name" => "name" }
					statement => "SELECT id, since FROM customers WHERE id = :id OR name = :name" }
				json_encode { source => "rows" }
			}
			output { stdout { codec => line { format => "%%{rows}" } } }`, d.url))
		const expected = `[{"id":1,"since":"2024-02-03T04:05:06.000Z"}]` + "\n" + `[{"id":2,"since":null}]` + "\n" + `[{"id":2,"since":null}]` + "\n[{}]\n"
		if result.Stdout != expected {
			d.Errorf("actual:\n%s%sexpected:\n%s", result.Stdout, result.Stderr, expected)
		}
	}
}
