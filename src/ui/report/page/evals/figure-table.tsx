import type { VNode } from "preact";

interface Props {
  readonly columns: readonly string[];
  /** Each has its name, and then a cell for each column. */
  readonly figures: readonly (readonly string[])[];
}

export function FigureTable({ columns, figures }: Props): VNode {
  return (
    <table class="side-by-side">
      <thead>
        <tr>
          {["Figure", ...columns].map((column) => (
            <th>{column}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {figures.map(([name, ...cells]) => (
          <tr key={name}>
            <th scope="row">{name}</th>
            {cells.map((cell) => (
              <td>{cell}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
