package dictionary

import "testing"

func TestCSVAsSpreadsheetsSaveIt(t *testing.T) {
	for _, text := range []string{
		"fr,France\nkr,\"Korea, South\"\n", "fr;France\r\nkr;Korea, South\r\n;\r\n", "fr\tFrance\rkr\tKorea, South", "fr,France,1\nkr,\"Korea, South\",2",
	} {
		entries, err := parseCSV(text)
		if err != nil || len(entries) != 2 || entries[1].Key != "kr" || entries[1].Value.String() != "Korea, South" {
			t.Errorf("%q gave %v, %v", text, entries, err)
		}
	}
}
