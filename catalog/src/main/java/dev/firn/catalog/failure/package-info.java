/** Describes and classifies the exceptions that libraries throw. */
@NullMarked
package dev.firn.catalog.failure;

import org.jspecify.annotations.NullMarked;
