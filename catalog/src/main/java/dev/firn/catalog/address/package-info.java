/** Where a lake is, and the lake that opening such an address gives. */
@NullMarked
package dev.firn.catalog.address;

import org.jspecify.annotations.NullMarked;
