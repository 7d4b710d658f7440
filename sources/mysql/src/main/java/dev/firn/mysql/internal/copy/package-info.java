/** Copies tables in ranges from a snapshot that is consistent across connections. */
@NullMarked
package dev.firn.mysql.internal.copy;

import org.jspecify.annotations.NullMarked;
