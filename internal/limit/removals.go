package limit

// So many items may always go, whatever share of the whole they are.
const freeRemovals = 10

// TooManyRemovals reports whether removals look more like an accident than a clean-up. Sources, catalogs and outputs all go by it.
func TooManyRemovals(removals, among, maxPercent int) bool {
	return removals > freeRemovals && removals*100 > among*maxPercent
}

// TooManyLost is TooManyRemovals for the packages of a derived catalog. As with a source, a catalog of any size is not emptied unasked.
// emptiedByRules says that it would serve nothing, and that its sources still offer all that it loses.
func TooManyLost(lost, among, maxPercent int, emptiedByRules bool) bool {
	return TooManyRemovals(lost, among, maxPercent) || (emptiedByRules && lost > 1 && lost == among && maxPercent < 100)
}
