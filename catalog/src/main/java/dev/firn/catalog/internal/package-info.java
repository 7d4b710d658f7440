/** The service interface through which {@code Lake} opens a lake. */
@NullMarked
package dev.firn.catalog.internal;

import org.jspecify.annotations.NullMarked;
