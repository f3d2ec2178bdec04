package schema

import (
	"fmt"
	"math/bits"
	"strconv"
	"strings"
)

// The audit columns, which say where each row came from and when.
const (
	TransactionID = "ob_transaction_id"
	FileName      = "ob_file_name"
	ProcessedAt   = "ob_processed_at"
	ModifiedDate  = "ob_modified_date"
)

// AuditNames returns the names of the audit columns, to reserve them in Names.
func AuditNames() []string { return []string{TransactionID, FileName, ProcessedAt, ModifiedDate} }

// AuditColumns returns the audit columns.
func AuditColumns() []Column {
	return []Column{
		{Name: TransactionID, Kind: Text, Length: 256},
		{Name: FileName, Kind: Text, Length: 2048},
		{Name: ProcessedAt, Kind: Text, Length: 256},
		{Name: ModifiedDate, Kind: Timestamp},
	}
}

// APIField is a column in the validation API's reply.
type APIField struct {
	Default           *string `json:"default"`
	IncludeInChecksum bool    `json:"include_in_checksum"`
	Name              string  `json:"name"`
	Type              string  `json:"type"`
}

// APIFields returns the reply's fields: the columns, then the audit columns.
func APIFields(columns []Column) []APIField {
	var fields []APIField
	for _, c := range columns {
		fields = append(fields, APIField{IncludeInChecksum: true, Name: c.Name, Type: c.APIName()})
	}
	return append(fields,
		APIField{Name: TransactionID, Type: "varchar(256)"},
		APIField{Name: FileName, Type: "varchar(2048)"},
		APIField{Name: ProcessedAt, Type: "varchar(256)"},
		APIField{Name: ModifiedDate, Type: "datetime", Default: new("getdate()")})
}

// APIName is what the validation API calls the type.
func (t Type) APIName() string {
	switch {
	case t.Kind == Boolean:
		return "BOOLEAN"
	case t.Kind == Integer:
		return "BIGINT"
	case t.Kind == Decimal && t.Precise:
		return fmt.Sprintf("DECIMAL (%d,%d)", MaxDigits, t.Scale)
	case t.Kind == Decimal:
		return "DOUBLE PRECISION"
	case t.Kind == Date:
		return "DATE"
	case t.Kind == Timestamp:
		return "TIMESTAMP"
	}
	return fmt.Sprintf("VARCHAR (%d)", roomFor(t.Length))
}

// roomFor rounds a length up to 1024 or a higher power of two, or to
// Redshift's largest VARCHAR.
func roomFor(length int) int {
	if length > 1<<15 && length < 1<<16 {
		return 1<<16 - 1
	}
	return 1 << bits.Len(uint(max(length, 1024)-1))
}

// ParseType reads a type's name: a Kind's, the validation API's, or a usual
// SQL one. Sizes, as in VARCHAR (1024) and DECIMAL (10,2), are kept.
func ParseType(name string) (Type, error) {
	base, sizes, _ := strings.Cut(strings.ToLower(name), "(")
	first, second, _ := strings.Cut(strings.TrimRight(sizes, ") "), ",")
	size, _ := strconv.Atoi(strings.TrimSpace(first))
	scale, _ := strconv.Atoi(strings.TrimSpace(second))
	switch strings.TrimSpace(base) {
	case "text", "string", "str", "varchar", "char", "character varying":
		return Type{Kind: Text, Length: size}, nil
	case "integer", "int", "bigint", "smallint", "long":
		return Type{Kind: Integer}, nil
	case "decimal", "numeric", "number":
		return Type{Kind: Decimal, Digits: max(size-scale, 0), Scale: scale, Precise: size > floatDigits}, nil
	case "double precision", "double", "float", "real":
		return Type{Kind: Decimal}, nil
	case "boolean", "bool":
		return Type{Kind: Boolean}, nil
	case "date":
		return Type{Kind: Date}, nil
	case "timestamp", "datetime":
		return Type{Kind: Timestamp}, nil
	case "timestamptz", "timestamp with time zone":
		return Type{Kind: Timestamp, Zoned: true}, nil
	}
	return Type{}, fmt.Errorf("%q is not a type; the types are %s", name, strings.Join(kindNames[1:], ", "))
}
