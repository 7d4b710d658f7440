/** Catalogs other than the embedded one: REST, JDBC, Glue, and any by class name. */
@NullMarked
package dev.firn.catalog.remote;

import org.jspecify.annotations.NullMarked;
