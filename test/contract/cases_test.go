package contract_test

// fieldCase is a field, and cells that satisfy it or violate one of its rules.
type fieldCase struct {
	// properties are those of the field besides its name.
	properties string
	valid      []string
	rule       string
	invalid    []string
	// difference says why Frictionless 5 gives another verdict, if it does.
	difference string
}

const (
	notImplemented = "Frictionless lacks this part of version 2"
	isLenient      = "Frictionless accepts text that the standard does not, or changes its value"
)

var fieldCases = []fieldCase{
	{`"type": "any"`, []string{"x", "1", ""}, "", nil, ""},
	{`"type": "string", "format": "email"`, []string{"ann.lee+x@mail.example.com"}, "type", []string{"ann", "ann@", "a b@example.com", "ann@example"}, ""},
	{`"type": "string", "format": "uri"`, []string{"https://example.com/a?b=%20#c", "urn:isbn:1"}, "type", []string{"example.com", "/a/b"}, ""},
	{`"type": "string", "format": "uuid"`, []string{"123e4567-e89b-42d3-a456-426614174000"}, "type", []string{"123e4567", "g23e4567-e89b-42d3-a456-426614174000"}, ""},
	{`"type": "string", "format": "binary"`, []string{"aGk=", "aGV5"}, "type", []string{"aGk", "a"}, ""},
	{`"type": "integer"`, []string{"0", "-7", "+7", "007", " 12 ", "9223372036854775807"}, "type", []string{"1.0", "1e3", "1,000", "x", "NaN", " ", "-"}, ""},
	{`"type": "integer"`, nil, "type", []string{"9223372036854775808"}, "Python's integers have no limit"},
	{`"type": "integer", "bareNumber": false`, []string{"$95", "95%", "EUR -3"}, "type", []string{"$", "9.5%"}, ""},
	{`"type": "integer", "groupChar": ","`, []string{"1,000", "12,34,567"}, "type", []string{"1,5", "1,000.5"}, notImplemented},
	{`"type": "number"`, []string{"-1.23", "+100.00", ".5", "5.", "1E-3", "NaN", "INF", "-inf", "12345678901234567890.123"}, "type", []string{"1,5", "1,000.5", "1e", "$1", "0x10"}, ""},
	{`"type": "number", "decimalChar": ",", "groupChar": "."`, []string{"1.234,5", "0,5", "-12"}, "type", []string{"1,2,3", "x"}, ""},
	{`"type": "number", "decimalChar": ","`, []string{"1,5"}, "type", []string{"1.5"}, ""},
	{`"type": "number", "groupChar": " "`, []string{"1 234.5"}, "type", []string{"1 234,5"}, ""},
	{`"type": "number", "groupChar": ","`, []string{"1,234"}, "type", []string{"1,5"}, isLenient},
	{`"type": "number", "bareNumber": false, "constraints": {"maximum": 10}`, []string{"€9.50", "10%"}, "maximum", []string{"$10.01"}, ""},
	{`"type": "boolean"`, []string{"true", "FALSE", "1", "0"}, "type", []string{"yes", "tRUE", "2"}, ""},
	{`"type": "boolean", "trueValues": ["ja"], "falseValues": ["nein"]`, []string{"ja", "nein"}, "type", []string{"true", "JA"}, ""},
	{`"type": "date"`, []string{"2024-02-29"}, "type", []string{"2023-02-29", "2024/01/31", "31.01.2024", "2024-01-31T00:00:00"}, ""},
	{`"type": "date", "format": "%d/%m/%Y"`, []string{"31/01/2024", "1/2/2024"}, "type", []string{"30/02/2024", "01/13/2024", "2024-01-31", "31/01/24"}, ""},
	{`"type": "date", "format": "fmt:%d %b %y"`, []string{"05 Jan 27", "5 JAN 99"}, "type", []string{"31 Apr 27"}, ""},
	{`"type": "date", "format": "any"`, []string{"2024-01-31", "5 Jan 2027"}, "type", []string{"soon"}, ""},
	{`"type": "date", "format": "any"`, nil, "type", []string{"01/02/2024"}, "Frictionless guesses that the month is first"},
	{`"type": "datetime"`, []string{"2024-01-26T15:00:00", "2024-01-26 15:00:00", "2024-01-26T15:00:00.300-05:00"}, "type", []string{"2024-01-26", "2024-01-26T15:00", "2024-01-26T25:00:00"}, ""},
	{`"type": "datetime", "format": "%d.%m.%Y %H:%M:%S.%f%z"`, []string{"26.01.2024 15:00:00.123456+0100", "26.01.2024 15:00:00.5Z"}, "type", []string{"26.01.2024 15:00:00"}, ""},
	{`"type": "time"`, []string{"15:00:00", "00:00:00.5"}, "type", []string{"15:00", "15:60:00", "3pm"}, ""},
	{`"type": "time", "format": "%I:%M %p", "constraints": {"minimum": "09:00 AM"}`, []string{"12:30 PM", "9:00 am"}, "minimum", []string{"12:30 AM"}, ""},
	{`"type": "time", "format": "any"`, []string{"15:00", "3 PM", "15:00:00"}, "type", []string{"late"}, ""},
	{`"type": "year"`, []string{"2024", "0800"}, "type", []string{"24", "20245", "year"}, ""},
	{`"type": "yearmonth"`, []string{"2024-01"}, "type", []string{"2024-13", "2024", "2024-01-01"}, ""},
	{`"type": "duration"`, []string{"P1Y2M3DT4H5M6.5S", "PT30M", "P2W"}, "type", []string{"P", "1D", "P1H"}, ""},
	{`"type": "geopoint"`, []string{"90.50, 45.50", "-180,-90"}, "type", []string{"181, 0", "0, 91", "5"}, ""},
	{`"type": "geopoint", "format": "array"`, []string{"[90.5, 45.5]"}, "type", []string{"[1]", "1, 2", "[0, 91]"}, ""},
	{`"type": "geopoint", "format": "object"`, []string{`{"lon": 90.5, "lat": 45.5}`}, "type", []string{`{"lon": 1}`, `{"lon": 1, "lat": 2, "z": 3}`}, ""},
	{`"type": "geojson"`, []string{`{"type": "Point", "coordinates": [1, 2]}`, `{"type": "Feature", "geometry": null, "properties": {}}`}, "type", []string{`{"type": "Dot"}`, "[1]"}, ""},
	{`"type": "object"`, []string{`{"a": 1}`, "{}"}, "type", []string{"[1]", "{", "1"}, ""},
	{`"type": "array"`, []string{"[1, 2]", "[]"}, "type", []string{"{}", "1,2"}, ""},
	{`"type": "list", "itemType": "integer", "delimiter": ";"`, []string{"1;2", "3"}, "type", []string{"1;x", "1,2"}, notImplemented},

	{`"type": "integer", "missingValues": ["NA", "-"]`, []string{"NA", "-", "1"}, "type", []string{"", "na"}, ""},
	{`"type": "integer", "missingValues": [{"value": "-99", "label": "refused"}], "constraints": {"minimum": 0}`, []string{"-99"}, "minimum", []string{"-98"}, notImplemented},
	{`"type": "string", "constraints": {"required": true}`, []string{"x", " "}, "required", []string{""}, ""},
	{`"type": "string", "missingValues": [], "constraints": {"required": true}`, []string{"x", ""}, "", nil, ""},
	{`"type": "string", "constraints": {"enum": ["S", "M", "😀"]}`, []string{"S", "😀", ""}, "enum", []string{"s", "S ", "XL"}, ""},
	{`"type": "number", "constraints": {"enum": [1.5, "2"]}`, []string{"1.50", "2.0", "0.2e1"}, "enum", []string{"15", "20"}, ""},
	{`"type": "date", "constraints": {"enum": ["2024-01-31"]}`, []string{"2024-01-31"}, "enum", []string{"2024-01-30"}, ""},
	{`"type": "integer", "categories": [{"value": 0, "label": "no"}, {"value": 1}]`, []string{"0", "01"}, "categories", []string{"2"}, notImplemented},
	{`"type": "string", "constraints": {"pattern": "[A-Z]\\w\\d+"}`, []string{"Aé12"}, "pattern", []string{"xAb1", "Ab1x", "Ab"}, ""},
	{`"type": "string", "constraints": {"pattern": "^a.*$"}`, []string{"apple"}, "pattern", []string{"orange", "b\na"}, ""},
	{`"type": "string", "constraints": {"pattern": "a|b"}`, []string{"a", "b"}, "pattern", []string{"ax"}, isLenient},
	{`"type": "string", "constraints": {"minLength": 2}`, []string{"ab", ""}, "minLength", []string{"é"}, ""},
	{`"type": "string", "constraints": {"maxLength": 2}`, []string{"éé"}, "maxLength", []string{"abc"}, ""},
	{`"type": "array", "constraints": {"maxLength": 1}`, []string{"[100]"}, "maxLength", []string{"[1,2]"}, ""},
	{`"type": "integer", "constraints": {"minimum": -1}`, []string{"-1", "5"}, "minimum", []string{"-2"}, ""},
	{`"type": "number", "constraints": {"maximum": 0.3}`, []string{"0.30", "-INF"}, "maximum", []string{"0.300000000000000000001", "INF"}, ""},
	{`"type": "date", "format": "%d/%m/%Y", "constraints": {"minimum": "02/01/2024"}`, []string{"01/02/2024"}, "minimum", []string{"01/01/2024"}, ""},
	{`"type": "datetime", "constraints": {"maximum": "2024-01-01T00:00:00Z"}`, []string{"2024-01-01T01:00:00+01:00"}, "maximum", []string{"2024-01-01T00:00:00.001Z"}, ""},
	{`"type": "year", "constraints": {"maximum": 2024}`, []string{"2024"}, "maximum", []string{"2025"}, ""},
	{`"type": "yearmonth", "constraints": {"minimum": "2024-02"}`, []string{"2025-01"}, "minimum", []string{"2024-01"}, ""},
	{`"type": "number", "constraints": {"exclusiveMinimum": 0}`, []string{"0.01"}, "exclusiveMinimum", []string{"0.00", "NaN"}, notImplemented},
	{`"type": "integer", "constraints": {"exclusiveMaximum": 5}`, []string{"4"}, "exclusiveMaximum", []string{"5"}, notImplemented},
	{`"type": "number", "constraints": {"unique": true}`, []string{"1.5", "10", "1", "", ""}, "unique", []string{"1.50", "1e1"}, ""},
	{`"type": "string", "constraints": {"unique": true}`, []string{"a", "A", "1", "01"}, "unique", []string{"a"}, ""},
}

// tableCase is a schema, a file, and its violations as LINE:RULE. A mismatch of the header is 1:KIND.
type tableCase struct {
	schema, csv string
	expected    []string
	difference  string
}

const twoFields = `"fields": [{"name": "a", "type": "integer"}, {"name": "b", "type": "integer"}]`

var tableCases = []tableCase{
	{`{` + twoFields + `, "missingValues": ["?"]}`, "a,b\n?,1\n2,\n", []string{"3:type"}, ""},
	{`{` + twoFields + `, "primaryKey": "a"}`, "a,b\n1,x\n01,2\n2,2\n1,3\n", []string{"2:type", "3:primaryKey", "5:primaryKey"}, ""},
	{`{` + twoFields + `, "primaryKey": ["a", "b"]}`, "a,b\n1,23\n12,3\n1,23\n", []string{"4:primaryKey"}, ""},
	{`{` + twoFields + `, "primaryKey": ["a", "b"]}`, "a,b\n1,\n", []string{"2:required"}, "Frictionless lets a part of a key be null"},
	{`{` + twoFields + `, "uniqueKeys": [["a", "b"]]}`, "a,b\n1,\n1,\n1,2\n1,2\n", []string{"5:uniqueKeys"}, notImplemented},
	{`{` + twoFields + `}`, "b,a\n1,2\n", []string{"1:reordered_columns"}, ""},
	{`{` + twoFields + `}`, "a\n1\n", []string{"1:missing_column"}, ""},
	{`{` + twoFields + `}`, "a,b,c\n1,2,3\n", []string{"1:new_column"}, ""},
	{`{` + twoFields + `}`, "A,B\n1,2\n", nil, "Frictionless compares names in their letter case"},
	{`{` + twoFields + `, "fieldsMatch": "equal"}`, "b,a\n1,2\nx,2\n", []string{"3:type"}, ""},
	{`{` + twoFields + `, "fieldsMatch": "equal"}`, "b\n1\n", []string{"1:missing_column"}, ""},
	{`{` + twoFields + `, "fieldsMatch": "subset"}`, "c,b,a\nx,1,2\n", nil, ""},
	{`{` + twoFields + `, "fieldsMatch": "subset"}`, "c,b\nx,1\n", []string{"1:missing_column"}, ""},
	{`{` + twoFields + `, "fieldsMatch": "superset"}`, "b\n1\n", nil, ""},
	{`{` + twoFields + `, "fieldsMatch": "superset"}`, "b,c\n1,2\n", []string{"1:new_column"}, ""},
	{`{` + twoFields + `, "fieldsMatch": "partial"}`, "c,b\nx,1\n", nil, ""},
	{`{` + twoFields + `, "fieldsMatch": "partial"}`, "c,d\n1,2\n", []string{"1:missing_column"}, ""},
	{`{` + twoFields + `, "fieldsMatch": "partial", "primaryKey": "a"}`, "c,b\nx,1\n", []string{"1:missing_column"}, ""},
}
