// Every PDF. The input names each page's picture and the movements that start on it.
#let book = json(bytes(sys.inputs.book))
#set document(title: book.title, author: book.composer, keywords: book.maker, date: none)
#set page(width: float(book.width) * 1mm, height: float(book.height) * 1mm, margin: 0pt)
// Headings are drawn in the pictures; these only make the bookmarks.
#show heading: none
#for picture in book.pages {
  page({
    for name in picture.headings { place(heading(name)) }
    place(image(picture.file, page: picture.page, width: 100%))
  })
}
