package hub

import "testing"

func TestRewordRemovesFlagsAndDriverDetails(t *testing.T) {
	const refused = "the database refused the row: "
	for message, expected := range map[string]string{
		"error: t.csv has changed\n   hint: add --key COLUMNS to update rows by key, or --again":      "t.csv has changed",
		"the header is not UTF-8; name the encoding, for example --encoding windows-1252":             "the header is not UTF-8; choose its encoding",
		`it has several arrays; choose one, as in --records a`:                                        "it has several arrays; give the path of the rows under Options",
		"t.json: --records: it has no key":                                                            "t.json: it has no key",
		"--widths reads text":                                                                         "the option “widths” reads text",
		`"a--b" does not fit`:                                                                         `"a--b" does not fit`,
		"postgres://db/shop: failed to connect to `user=x`: dial tcp 127.0.0.1:1: connection refused": "the connection to the database was lost",
		"postgres://db/shop: ERROR: permission denied for table t (SQLSTATE 42501)":                   "permission denied for table t",
		refused + "Error 1062 (23000): Duplicate entry '1' for key 'PRIMARY'":                         refused + "another row has the same value, which must be unique",
		refused + "CHECK constraint failed: n > 0":                                                    refused + "it breaks the table's rule “n > 0”",
		refused + "Error 4025 (23000): CONSTRAINT `t.n` failed for `d`.`t`":                           refused + "it breaks the table's rule “t.n”",
	} {
		if actual := Reword(message); actual != expected {
			t.Errorf("%q gives %q, expected %q", message, actual, expected)
		}
	}
}
