/** The embedded lake: a SQLite catalog in a folder, beside its tables. */
@NullMarked
package dev.firn.catalog.embedded;

import org.jspecify.annotations.NullMarked;
