/** The demo: PostgreSQL, a live shop, Firn and Trino on one machine. */
@NullMarked
package dev.firn.examples;

import org.jspecify.annotations.NullMarked;
