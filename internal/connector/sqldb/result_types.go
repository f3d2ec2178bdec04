package sqldb

import (
	"database/sql"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"datastash/internal/format/schema"
)

// TypedRows are Rows that are told, after Start, the type that the database declares for each column.
// It is the zero Type if only the values show it.
type TypedRows interface {
	Rows
	DeclareTypes(types []schema.Type)
}

// startResult starts to with names, and gives TypedRows the result of getType for each.
func startResult(to Rows, names []string, getType func(index int) schema.Type) error {
	if err := to.Start(names); err != nil {
		return err
	}
	if wrapper, ok := to.(finalRows); ok {
		to = wrapper.to
	}
	if typed, ok := to.(TypedRows); ok {
		types := make([]schema.Type, len(names))
		for i := range types {
			types[i] = getType(i)
		}
		typed.DeclareTypes(types)
	}
	return nil
}

func getPostgresType(f pgconn.FieldDescription) schema.Type {
	const modifierHeaderSize = 4
	switch f.DataTypeOID {
	case pgtype.BoolOID:
		return schema.Type{Kind: schema.Boolean}
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		return schema.Type{Kind: schema.Integer}
	case pgtype.Float4OID, pgtype.Float8OID:
		return schema.Type{Kind: schema.Decimal}
	case pgtype.NumericOID:
		modifier := int(max(f.TypeModifier-modifierHeaderSize, 0))
		return newDecimalType(modifier>>16, max(int(int16(modifier<<5)>>5), 0)) // the scale is 11 bits, signed
	case pgtype.DateOID:
		return schema.Type{Kind: schema.Date}
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		return schema.Type{Kind: schema.Timestamp, Zoned: f.DataTypeOID == pgtype.TimestamptzOID}
	case pgtype.JSONOID, pgtype.JSONBOID:
		return schema.Type{Kind: schema.Text, Nested: true}
	}
	return schema.Type{Kind: schema.Text}
}

// newDecimalType returns the exact type of DECIMAL(precision, scale). A precision of 0 is unlimited.
func newDecimalType(precision, scale int) schema.Type {
	if precision == 0 || precision > schema.MaxDigits {
		return schema.Type{Kind: schema.Decimal, Digits: 1, Scale: scale}
	}
	return schema.Type{Kind: schema.Decimal, Digits: max(precision-scale, 0), Scale: scale}
}

func getMySQLType(column *sql.ColumnType) schema.Type {
	name := column.DatabaseTypeName()
	switch valueType := mysqlValueType(name); {
	case strings.HasSuffix(name, "DECIMAL"):
		precision, scale, _ := column.DecimalSize()
		return newDecimalType(int(precision), int(scale))
	case strings.HasSuffix(name, "FLOAT") || strings.HasSuffix(name, "DOUBLE"):
		return schema.Type{Kind: schema.Decimal}
	case valueType == TypeNumber:
		return schema.Type{Kind: schema.Integer}
	case valueType == TypeBool:
		return schema.Type{Kind: schema.Boolean}
	case name == "DATE":
		return schema.Type{Kind: schema.Date}
	case valueType == TypeTime:
		return schema.Type{Kind: schema.Timestamp}
	}
	return schema.Type{Kind: schema.Text, Nested: name == "JSON"}
}
