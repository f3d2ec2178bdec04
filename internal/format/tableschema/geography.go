package tableschema

import (
	"math"
	"slices"
	"strings"

	"datastash/event"
)

// getProperty returns null if object is none, or lacks the property.
func getProperty(object event.Value, name string) event.Value {
	for _, field := range object.Fields() {
		if field.Key.String() == name {
			return field.Value
		}
	}
	return event.Null()
}

func isPosition(longitude, latitude event.Value) bool {
	x, isLongitude := event.ParseFloat(strings.TrimSpace(longitude.String()))
	y, isLatitude := event.ParseFloat(strings.TrimSpace(latitude.String()))
	return isLongitude && isLatitude && math.Abs(x) <= 180 && math.Abs(y) <= 90
}

// minimumLengths has the fewest items of the coordinates of each geometry, for each level of arrays.
var minimumLengths = map[string][]int{
	"Point": {2}, "MultiPoint": {0, 2}, "LineString": {2, 2}, "MultiLineString": {0, 2, 2}, "Polygon": {0, 4, 2}, "MultiPolygon": {0, 0, 4, 2},
}

// isGeoJSON checks the structure that RFC 7946 requires.
func isGeoJSON(object event.Value) bool {
	if getProperty(object, "type").String() == "FeatureCollection" {
		return isArrayOf(getProperty(object, "features"), isFeature)
	}
	return isFeature(object) || isGeometry(object)
}

func isFeature(object event.Value) bool {
	geometry, properties := getProperty(object, "geometry"), getProperty(object, "properties")
	hasMember := func(name string) bool {
		return slices.ContainsFunc(object.Fields(), func(f event.Field) bool { return f.Key.String() == name })
	}
	return getProperty(object, "type").String() == "Feature" && hasMember("geometry") && hasMember("properties") &&
		(geometry.IsNull() || isGeometry(geometry)) && (properties.IsNull() || properties.Kind() == event.KindObject)
}

func isGeometry(object event.Value) bool {
	name := getProperty(object, "type").String()
	if name == "GeometryCollection" {
		return isArrayOf(getProperty(object, "geometries"), isGeometry)
	}
	return minimumLengths[name] != nil && hasCoordinates(getProperty(object, "coordinates"), minimumLengths[name])
}

func hasCoordinates(array event.Value, lengths []int) bool {
	if len(lengths) == 0 {
		return array.IsNumber()
	}
	return len(array.Array()) >= lengths[0] && isArrayOf(array, func(item event.Value) bool { return hasCoordinates(item, lengths[1:]) })
}

func isArrayOf(array event.Value, isValid func(event.Value) bool) bool {
	return array.Kind() == event.KindArray && !slices.ContainsFunc(array.Array(), func(item event.Value) bool { return !isValid(item) })
}
