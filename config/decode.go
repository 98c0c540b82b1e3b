package config

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/go-viper/mapstructure/v2"

	"catalogsync/internal/limit"
)

// decodeValue replaces viper's weak typing, which reads `interval: 30` as nanoseconds
// and `1.10` as "1.1". Strings still convert, since variables are always strings.
func decodeValue(from, to reflect.Value) (any, error) {
	value := from.Interface()
	text, isText := value.(string)
	switch to.Interface().(type) {
	case Source:
		to.Set(reflect.ValueOf(DefaultSource()))
		return value, checkVerifyValues(value)
	case time.Duration:
		duration, err := ParseDuration(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not a duration; write a number with a unit, such as 30s, 10m, 12h, 7d or 2w", fmt.Sprint(value))
		}
		return duration, nil
	case limit.Bytes:
		var size limit.Bytes
		err := size.UnmarshalText(fmt.Append(nil, value))
		return size, err
	case Names:
		return decodeNames(value)
	case Catalog:
		return value, checkMirrorValues(value)
	case Rule:
		return value, checkRuleValues(value)
	case TagList:
		return decodeTags(value)
	case Ranges, Paths:
		// Each item is then decoded as a string, so that a mistake is reported with its index.
		if _, isList := value.([]any); !isList {
			return []any{value}, nil
		}
	case string:
		if !isText {
			return nil, notText(value)
		}
		return strings.TrimSpace(text), nil
	case bool:
		return decodeBool(value)
	case int:
		number, err := strconv.Atoi(strings.TrimSpace(fmt.Sprint(value)))
		if err != nil {
			return nil, fmt.Errorf("%q is not a whole number", fmt.Sprint(value))
		}
		return number, nil
	}
	return value, nil
}

func decodeNames(value any) (Names, error) {
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	var lists []string
	for _, item := range items {
		list, isText := item.(string)
		if !isText && item != nil {
			return nil, notText(item)
		}
		lists = append(lists, list)
	}
	return ParseNames(lists...), nil
}

func decodeBool(value any) (bool, error) {
	switch strings.ToLower(strings.TrimSpace(fmt.Sprint(value))) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, fmt.Errorf("%q is neither true nor false", fmt.Sprint(value))
}

func notText(value any) error {
	return fmt.Errorf("YAML reads this as %v, which is not text; put it in quotes", value)
}

// decodeProblems flattens mapstructure's nested report into "key: problem" lines.
func decodeProblems(err error) []error {
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		var problems []error
		for _, each := range joined.Unwrap() {
			problems = append(problems, decodeProblems(each)...)
		}
		return problems
	}
	if field, ok := errors.AsType[*mapstructure.DecodeError](err); ok {
		return []error{fmt.Errorf("%s: %w", field.Name(), field.Unwrap())}
	}
	return []error{err}
}
