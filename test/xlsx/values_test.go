package xlsx_test

import "testing"

func TestDigitMasks(t *testing.T) {
	for _, c := range []struct{ code, value, expected string }{
		{`00000\-0000`, "21341234", `"02134-1234"`},
		{`000&quot;-&quot;00&quot;-&quot;0000`, "1234567", `"001-23-4567"`},
		{`[&lt;=99999]00000;00000\-0000`, "501", `"00501"`},
		{`[&lt;=99999]00000;00000\-0000`, "5011234", `"00501-1234"`},
		{`000\.000\.000\-00`, "1234567890", `"012.345.678-90"`},
		{`00\-00`, "123456", `"1234-56"`},
		{`00.000`, "5", `5`},
		{`0\ 000`, "1500", `1500`},
	} {
		styles := `<styleSheet><numFmts><numFmt numFmtId="164" formatCode="` + c.code + `"/></numFmts><cellXfs><xf/><xf numFmtId="164"/></cellXfs></styleSheet>`
		book := workbook(row("name", "code")+row("Ann", `<c s="1"><v>`+c.value+`</v></c>`), parts{"xl/styles.xml": styles})
		expect(t, run(t, book, "--header"), `{"name":"Ann","code":`+c.expected+`}`)
	}
}

func TestDecimalCommaInTextCells(t *testing.T) {
	header := row("item", "count", "price")
	expect(t, run(t, workbook(header+row("nail", "2.500", "0,75"), nil)), `{"item":"nail","count":2500,"price":0.75}`)
	mixed := workbook(header+row("nail", "2.500", number("1.125")), nil)
	expect(t, run(t, mixed, "--decimal", ","), `{"item":"nail","count":2500,"price":1.125}`)
}

func TestCoverSheet(t *testing.T) {
	newBook := func(name, rows string) string {
		return workbook(rows, parts{
			"xl/workbook.xml": description("", `<sheet name="`+name+`" r:id="r1"/><sheet name="Orders" r:id="r2"/>`),
			"xl/two.xml":      sheet(row("id", "city") + row(number("1"), "Oslo")),
		})
	}
	const orders = `{"id":1,"city":"Oslo"}`
	labels := row("Quarterly order report") + row() + row("Prepared by:", "Finance") + row("Period:", "Q1")
	expect(t, run(t, newBook("Sheet1", labels)), orders, `skipping the cover sheet "Sheet1"`)
	expect(t, run(t, newBook("Read me", row("Source", "ERP")+row("Owner", "Finance"))), orders)
	expect(t, run(t, newBook("Rates", row("code", "rate")+row("EUR", number("2")))), `{"code":"EUR","rate":2}`)
}
