package libraries

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

var productNames = []string{"Steel Kettle", "Lamp, wireless", `Monitor 27"`, "Café Mug", "Travel Backpack", "Drill"}

// generateRows returns count rows of an id, a SKU, a name, a category and a price.
func generateRows(count int) [][]string {
	random := rand.New(rand.NewPCG(1, 1))
	rows := make([][]string, count)
	for i := range rows {
		rows[i] = []string{
			strconv.Itoa(i + 1),
			fmt.Sprintf("SK-%07d", random.IntN(1e7)),
			productNames[random.IntN(len(productNames))],
			fmt.Sprint("Category ", random.IntN(20)),
			fmt.Sprintf("%d.%d5", random.IntN(500), random.IntN(10)),
		}
	}
	return rows
}

// generateOrderJSON returns an order with itemCount items.
func generateOrderJSON(itemCount int) string {
	var items []string
	for _, row := range generateRows(itemCount) {
		items = append(items, fmt.Sprintf(`{"id":%s,"sku":%q,"name":%q,"price":%s}`, row[0], row[1], row[2], row[4]))
	}
	return `{"customer":{"name":"Zoë Müller","city":"Köln"},"paid":true,"note":null,"items":[` + strings.Join(items, ",") + `]}`
}

// generateOrderXML returns an order with itemCount items.
func generateOrderXML(itemCount int) string {
	var text strings.Builder
	text.WriteString(`<order paid="true"><customer>Müller &amp; Sons</customer>`)
	for _, row := range generateRows(itemCount) {
		fmt.Fprintf(&text, `<item id="%s" sku="%s"><name>%s</name><price>%s</price></item>`, row[0], row[1], row[2], row[4])
	}
	return text.String() + `</order>`
}
