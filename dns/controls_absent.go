//go:build !controls

package dns

const withoutOwnership = false
