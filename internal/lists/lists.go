// Package lists has the few operations on slices that package slices lacks. None changes its input, and an empty list comes back as nil.
package lists

import (
	"slices"

	"golang.org/x/sync/errgroup"
)

// Map returns the result of convert for each item.
func Map[T, U any](items []T, convert func(T) U) []U {
	converted := slices.Grow([]U(nil), len(items))
	for _, item := range items {
		converted = append(converted, convert(item))
	}
	return converted
}

// MapInParallel is Map with up to limit calls of convert at once, or with any number if limit is negative.
func MapInParallel[T, U any](limit int, items []T, convert func(T) U) []U {
	converted := slices.Grow([]U(nil), len(items))[:len(items)]
	var group errgroup.Group
	group.SetLimit(limit)
	for i, item := range items {
		group.Go(func() error {
			converted[i] = convert(item)
			return nil
		})
	}
	_ = group.Wait()
	return converted
}

// FlatMap joins the results of expand for each item.
func FlatMap[T, U any](items []T, expand func(T) []U) (all []U) {
	for _, item := range items {
		all = append(all, expand(item)...)
	}
	return all
}

// Filter returns the items that match.
func Filter[T any](items []T, matches func(T) bool) (matching []T) {
	for _, item := range items {
		if matches(item) {
			matching = append(matching, item)
		}
	}
	return matching
}

// Find returns the first item that matches, or else the zero value.
func Find[T any](items []T, matches func(T) bool) (item T, found bool) {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i], true
	}
	return item, false
}

// First is Find where the zero value says enough.
func First[T any](items []T, matches func(T) bool) T {
	item, _ := Find(items, matches)
	return item
}

// Ref is First for a pointer into the list, which is nil if no item matches.
func Ref[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}

// Distinct returns the first item of each key.
func Distinct[T any, K comparable](items []T, key func(T) K) []T {
	seen := map[K]bool{}
	return Filter(items, func(item T) bool {
		k := key(item)
		isNew := !seen[k]
		seen[k] = true
		return isNew
	})
}

// Group returns the items by their keys, in the order given.
func Group[T any, K comparable](items []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, item := range items {
		k := key(item)
		groups[k] = append(groups[k], item)
	}
	return groups
}

// Set has the key of each item.
func Set[T any, K comparable](items []T, key func(T) K) map[K]bool {
	keys := map[K]bool{}
	for _, item := range items {
		keys[key(item)] = true
	}
	return keys
}

// Sum adds up the size of each item.
func Sum[T any](items []T, size func(T) int) (sum int) {
	for _, item := range items {
		sum += size(item)
	}
	return sum
}

// TrueFirst is the comparison that sorts true before false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Union returns the texts of some lists in a new one, sorted and each once. It leaves out the empty text.
func Union(all ...[]string) []string {
	joined := slices.DeleteFunc(slices.Concat(all...), func(text string) bool { return text == "" })
	slices.Sort(joined)
	return slices.Compact(joined)
}
