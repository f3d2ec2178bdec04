// Package all registers the built-in table formats.
package all

import (
	_ "datastash/internal/format/csv/table"      // csv
	_ "datastash/internal/format/json"           // json, jsonl
	_ "datastash/internal/format/parquet/source" // parquet
	_ "datastash/internal/format/xlsx"           // xlsx
	_ "datastash/internal/format/xml"            // xml
)
